"""The long studies and benchmarks have their own commands, but must at least load."""

import csv
import shutil
import subprocess
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SCRIPTS = [
    f"{path.parent.name}.{path.stem}"
    for folder in ("benchmarks", "validation")
    for path in sorted((ROOT / folder).glob("*.py"))
    if "def main(" in path.read_text()
]


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_loads(name):
    assert callable(import_module(name).main)


# The names are those that JM's weibullPHGH.fit gives its Hessian.
A_FIT_WITH_A_SLOPE = """
source("scripts/from_jm.R")
names <- c("Y.(Intercept)", "T.(Intercept)", "T.alpha", "T.alpha.s")
vcov <- function(fit) structure(diag((1:4)^2), dimnames = list(names, names))
fit <- list(
  method = "weibull-PH-aGH", y = list(lag = 0), x = list(Z = cbind("(Intercept)" = 1)),
  coefficients = list(
    betas = c("(Intercept)" = 1), sigma = 1, D = matrix(1), gammas = c("(Intercept)" = 1),
    alpha = 0.5, Dalpha = 0.25, sigma.t = 1
  )
)
write_jmreport_estimates(fit, "", endpoint = "y", event = "death")
"""


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_a_fit_from_jm_keeps_the_standard_error_of_its_slope():
    options = {"cwd": ROOT, "capture_output": True, "text": True, "check": True}
    written = subprocess.run(["Rscript", "-"], input=A_FIT_WITH_A_SLOPE, **options).stdout
    rows = {name: rest for name, *rest in csv.reader(written.splitlines())}
    assert (rows["death.value(y)"], rows["death.slope(y)"]) == (["0.5", "3"], ["0.25", "4"])

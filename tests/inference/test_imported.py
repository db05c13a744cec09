import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from jmreport import InputError
from jmreport.engine import plan
from tests import relapses
from tests.studies import STUDIES, analysed, reference, variant

# What JM printed for the fit in tests/reference/pbc-bilirubin.from_jm.csv.
JM_LOG_LIKELIHOOD = -1892.351


def importing(table, folder, study="pbc-bilirubin", **sections):
    spec = variant(study, folder, estimates={"file": "estimates.csv"}, **sections)
    table.to_csv(folder / "estimates.csv", index=False)
    return spec


@pytest.mark.parametrize("study", ["pbc-bilirubin", "pbc", "epilepsy", "channing", "miners"])
def test_another_programs_estimates_give_its_log_likelihood(study, tmp_path):
    table = reference(f"{study}.estimates")
    analysis = analysed(importing(table[:-1], tmp_path, study))
    assert analysis.results.fit.log_likelihood == pytest.approx(table.estimate.iloc[-1], abs=0.1)
    found = analysis.tables["estimates"].set_index("parameter").loc[table.parameter[:-1]]
    both = ["estimate", "se"]
    assert found[both].to_numpy() == pytest.approx(table[both][:-1].to_numpy(), 1e-5)


def test_a_fit_from_jm_is_checked_as_it_stands(tmp_path):
    table = reference("pbc-bilirubin.from_jm")
    found = analysed(importing(table, tmp_path / "right")).results.fit
    # JM's own value, on 15 time nodes and few points, is less exact than this.
    assert found.log_likelihood == pytest.approx(JM_LOG_LIKELIHOOD, abs=0.15)

    table.loc[table.parameter == "bilirubin.Intercept", "estimate"] += 0.5
    mean = {"mean": {"statistic": "mean(bilirubin)", "replicates": 50}}
    check = analysed(importing(table, tmp_path / "wrong", discrepancies=mean)).results.checks[0]
    assert (check.reference, check.statistics[0].verdict) == ("fixed", "flagged")


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_the_script_writes_the_stored_file_from_jm(tmp_path):
    script, written = Path(__file__).with_name("fit_with_jm.R"), tmp_path / "estimates.csv"
    done = subprocess.run(["Rscript", script, STUDIES.parent, written], capture_output=True)
    if done.returncode == 3:
        pytest.skip("needs JM")
    assert float(done.stdout) == pytest.approx(JM_LOG_LIKELIHOOD, abs=0.01)
    stored = reference("pbc-bilirubin.from_jm")
    pd.testing.assert_frame_equal(pd.read_csv(written), stored, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "row", "words"),
    [
        ("death.age", None, "no value for death.age"),
        ("death.age", ("death.aeg", 0.1), "no parameter 'death.aeg'"),
        ("bilirubin.sigma", ("bilirubin.sigma", -1), "bilirubin.sigma must be above 0"),
        ("death.shape", ("death.shape", 0), "death.shape must be above 0"),
    ],
)
def test_a_missing_unknown_or_impossible_parameter_is_named(tmp_path, name, row, words):
    table = reference("pbc-bilirubin.estimates")[["parameter", "estimate"]][:-1]
    rows = [r for r in table.to_numpy().tolist() if r[0] != name] + [row] * bool(row)
    with pytest.raises(InputError, match=words):
        plan(importing(pd.DataFrame(rows, columns=table.columns), tmp_path))


def test_estimates_and_draws_with_a_frailty_give_back_their_own_likelihood(tmp_path):
    death = relapses.DEATH | {"association": {"relapse": "frailty"}}
    model = {"events": {"progression": relapses.PROGRESSION, "death": death}}
    model["endpoints"] = relapses.MARKER
    fitted = analysed(relapses.study(tmp_path, **model))
    table = fitted.tables["estimates"][["parameter", "estimate"]]
    table.to_csv(tmp_path / "estimates.csv", index=False)
    draws = table.set_index("parameter").T.iloc[[0] * 100]
    draws.to_csv(tmp_path / "draws.csv", index=False)
    files = {"estimates": {"file": "estimates.csv"}, "posterior": {"file": "draws.csv"}}
    imported = analysed(relapses.study(tmp_path, **model, **files))
    expected = fitted.results.fit.log_likelihood
    assert imported.results.fit.log_likelihood == pytest.approx(expected, abs=0.05)
    assert list(imported.tables["posterior"]["mean"]) == pytest.approx(list(table.estimate))

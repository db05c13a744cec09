"""python -m benchmarks.against_mmrm [VISITS ...]: an MMRM beside R's mmrm, and how the cost of
exponential correlation grows with a subject's visits. All times are the processor's."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml
from scipy.signal import lfilter
from scipy.special import expit

import jmreport
from benchmarks.peers import peer_figures
from benchmarks.timing import seconds
from jmreport.engine import plan
from jmreport.engine.analysis import analyse
from jmreport.parallel import Workers, one_core

MMRM_SUBJECTS, MMRM_VISITS = 1000, (10, 20, 24)
SERIES_SUBJECTS, SERIES_VISITS, REPLICATES = 30, (10, 100, 1000, 10_000), 20
MOST_SE_APART, MOST_LOG_LIKELIHOOD_APART = 0.03, 0.05


def written(folder: Path, visits: pd.DataFrame, endpoint: dict[str, str], **more: object) -> Path:
    visits.to_csv(folder / "visits.csv", index=False)
    spec = {
        "jmreport": 1,
        "study": {"id": "simulated", "title": "A simulated trial", "version": "1"},
        "seeds": {"master": 1},
        "data": {"visits": {"file": "visits.csv", "id": "id", "time": "t"}},
        "endpoints": {"y": {"family": "gaussian"} | endpoint},
        "automatic_checks": {"reference": "none"},
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(spec | more, sort_keys=False))
    return folder / "study.yaml"


def mmrm_trial(visits: int) -> pd.DataFrame:
    """About a third leave, mostly after a high value, and one visit in twenty is missed."""
    n, rng, times = MMRM_SUBJECTS, np.random.default_rng(visits), np.arange(visits)
    arm, base, sds = np.arange(n) % 2, rng.normal(size=n).round(2), 1 + times / visits
    correlations = 0.3 + 0.7 * 0.7 ** np.abs(times[:, None] - times)
    errors = rng.multivariate_normal(0 * times, correlations, n)
    y = 0.5 * base[:, None] - np.outer(1 + arm, times / visits) + sds * errors
    leaves = rng.random(y.shape) < expit(np.log(0.4 / visits) + 0.7 * errors)
    stays = np.cumsum(leaves, axis=1) == leaves
    who, t = np.nonzero(stays & (rng.random(y.shape) > 0.05))
    columns = {"arm": arm[who], "base": base[who], "y": y[who, t].round(3)}
    return pd.DataFrame({"id": who, "t": t + 1} | columns)


def beside_mmrm(folder: Path, visits: int) -> None:
    trial, repeats = mmrm_trial(visits), 3 if visits <= 10 else 1
    spec = written(folder, trial, {"formula": "y ~ base + C(t) * arm", "serial": "unstructured"})
    fit = jmreport.fit(spec)
    own = seconds(lambda: jmreport.fit(spec).estimates, 3)
    print(f"MMRM of {visits} visits, {len(trial):,} rows, {len(fit.estimates)} parameters")
    print(f"  jmreport {own:.2f} s")
    if not (peer := peer_figures("mmrm.R", folder, str(repeats))):
        print("  R's mmrm is not installed, so there is no peer to compare with.")
        return
    print(f"  mmrm {peer['fit']:.2f} s: {peer['fit'] / own:.1f} times as long")
    theirs = np.array([peer[name] for name in fit.estimates.index])
    apart = np.max(np.abs(fit.estimates.estimate.to_numpy() - theirs) / fit.estimates.se.to_numpy())
    gain = fit.log_likelihood - peer["log_likelihood"]
    print(f"  estimates at most {apart:.4f} SE apart; our log-likelihood is {gain:+.4f}")
    if not (apart < MOST_SE_APART and abs(gain) < MOST_LOG_LIKELIHOOD_APART):
        print("  THE TWO FITS DISAGREE.")


def series_times(folder: Path, visits: int) -> tuple[float, float]:
    """A fit, and a fit with a refitted check, where a random intercept, a process and noise add."""
    n, rng = SERIES_SUBJECTS, np.random.default_rng(visits)
    process = lfilter([0.6], [1, -0.8], rng.normal(size=(n, 50 + visits)))[:, 50:]
    y = rng.normal(size=(n, 1)) + process + 0.5 * rng.normal(size=process.shape)
    who, t = np.indices(y.shape).reshape(2, -1)
    spec = written(
        folder,
        pd.DataFrame({"id": who, "t": t, "y": y.ravel().round(3)}),
        {"formula": "y ~ t", "random": "~ 1", "serial": "exponential_with_noise"},
        residuals={"next": {"target": "sequential", "replicates": REPLICATES}},
    )
    planned = plan(spec)
    fitting = seconds(lambda: planned.fitted().fit.standard_errors, 3)
    return fitting, seconds(lambda: analyse(planned, Workers()), 1)


def main() -> None:
    with TemporaryDirectory() as name, one_core():
        for visits in map(int, sys.argv[1:] or MMRM_VISITS):
            beside_mmrm(Path(name), visits)
        print(f"Exponential correlation with noise, {SERIES_SUBJECTS} subjects")
        for visits in SERIES_VISITS:
            fitting, checking = series_times(Path(name), visits)
            print(
                f"  {visits:6,} visits: fit {fitting:6.3f} s, "
                f"with a check of {REPLICATES} refits {checking:6.2f} s"
            )


if __name__ == "__main__":
    main()

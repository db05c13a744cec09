"""The whole line, against programs that share no code with it."""

import numpy as np
import pytest

from tests.studies import analysed, reference, variant

TOLERANCES = {"pbc": (0.05, 0.15)}


@pytest.mark.parametrize(
    "study", ["pbc-bilirubin", "pbc", "toenail", "epilepsy", "channing", "miners"]
)
def test_estimates_errors_and_log_likelihood(study, tmp_path):
    in_se, in_log_likelihood = TOLERANCES.get(study, (0.03, 0.05))
    analysis = analysed(variant(study, tmp_path))
    expected = reference(f"{study}.estimates").set_index("parameter")
    log_likelihood, expected = expected.estimate.iloc[-1], expected.iloc[:-1]
    found = analysis.tables["estimates"].set_index("parameter")
    assert set(found.index) == set(expected.index)
    assert ((found.estimate - expected.estimate) / expected.se).abs().max(skipna=False) < in_se
    assert (found.se / expected.se - 1).abs().max(skipna=False) < 0.02
    fit = analysis.results.fit
    assert fit.log_likelihood == pytest.approx(log_likelihood, abs=in_log_likelihood)
    assert fit.converged
    assert not fit.boundaries
    assert fit.integration.estimate_change < 0.02


@pytest.fixture(scope="module")
def bilirubin(tmp_path_factory):
    deletions = {kind: {"kind": kind} for kind in ("conditional", "full")}
    return analysed(variant("pbc-bilirubin", tmp_path_factory.mktemp("pbc"), deletions=deletions))


def test_martingale_residuals(bilirubin):
    found, expected = bilirubin.tables["martingale"], reference("pbc-bilirubin.martingale")
    assert list(found.subject) == list(expected.subject)
    np.testing.assert_allclose(found.martingale, expected.martingale, atol=0.005, rtol=0.005)
    assert found.martingale.sum() == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize("kind", ["conditional", "full"])
def test_deletions_on_the_joint_likelihood(bilirubin, kind):
    expected = reference("pbc-bilirubin.deletions").query("kind == @kind")
    table = bilirubin.tables[f"deletions.{kind}"]
    both = expected.merge(table, on=["subject", "parameter"], suffixes=("_expected", ""))
    assert len(both) == len(expected) > 1500
    assert both.converged.all()
    np.testing.assert_allclose(both["shift"], both.shift_expected, atol=0.003)
    small = both[both.groupby("subject")["shift"].transform(lambda s: s.abs().max() < 0.1)]
    np.testing.assert_allclose(small.shift_one_step, small.shift_expected, atol=0.003)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_deletions_from_risk_sets(ties, tmp_path):
    spec = variant("channing", tmp_path, deletions={"cox": {"kind": "risk_set", "ties": ties}})
    found = analysed(spec).tables["deletions.cox"]
    expected = reference("channing.deletions").query("ties == @ties")
    assert list(found.subject) == list(expected.subject)
    for column in ("shift", "shift_one_step", "score_residual"):
        np.testing.assert_allclose(found[column], expected[column], atol=1e-5)

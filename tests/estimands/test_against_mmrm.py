"""The worked MMRM, against R's mmrm with emmeans: tests/reference/btheb.R."""

import pytest
import yaml

from tests.studies import analysed, reference, spec_path, variant


def test_the_means_and_differences_are_those_of_mmrm_by_maximum_likelihood(tmp_path):
    estimands = yaml.safe_load(spec_path("btheb").read_text())["estimands"]
    analysis = analysed(variant("btheb", tmp_path, estimands=estimands))
    theirs = reference("btheb.means").query("method == 'ml'").astype({"time": float})
    ours = analysis.tables["estimands"]
    both = ours.merge(theirs, on=["quantity", "level", "time"], suffixes=("", "_r"))
    assert len(both) == len(ours) == 12
    assert ((both.estimate - both.estimate_r) / both.se_r).abs().max(skipna=False) < 0.001
    # mmrm takes the covariance as known, where the observed information does not.
    assert (both.se / both.se_r).between(0.999, 1.05).all()
    assert analysis.results.fit.log_likelihood == pytest.approx(both.log_likelihood[0], abs=0.001)

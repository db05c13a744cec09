"""Chains that failed, or did not mix, must take with them all that rests on them."""

from jmreport.results.checks import Label, Statistic
from tests.report.examples import check, posterior, prediction, results, statistic, wording


def test_priors_are_printed_with_their_source_and_scale():
    text = wording(results(posterior=posterior()))
    assert "The 2 chains of 500 draws mixed. The largest R-hat is 1.002" in text
    assert "normal(−0.8014, 5) its centred value default" in text
    assert "surgery.age normal(0, 0.12345) the parameter spec" in text


def test_unmixed_chains_name_the_parameter_and_what_is_lost():
    row = statistic(verdict="inconclusive", reason="chain_not_mixed")
    resting = check("residuals.all", row, reference="posterior")
    text = wording(results(resting, posterior=posterior(1.2, mixed=False)))
    assert "That leaves 1 check with a posterior reference inconclusive." in text
    assert "that is not shown for" in text
    assert "□ 1.200 900 700" in text
    assert "“observed” is a mean over the draws. This reference is conservative." in text
    assert "draws mixed" not in text
    assert "held fixed" not in text


def test_a_failed_posterior_is_not_put_down_to_the_fit():
    row = Statistic(label=Label(kind="all"), verdict="inconclusive", reason="fit_failed")
    failed = posterior(failure="no step helps", mixed=False, parameters=(), chains=0, draws=0)
    found = results(
        check("residuals.all", row, reference="posterior"),
        posterior=failed,
        predictions=(prediction(failure="there are no posterior draws"),),
    )
    text = wording(found)
    assert "1 check, because the posterior could not be sampled." in text
    assert "None of these was made" in text
    assert "No risk could be predicted: there are no posterior draws." in text
    assert "did not converge" not in text
    assert "simulated studies" not in text


def test_imported_draws_claim_no_sampler():
    text = wording(results(posterior=posterior(imported=True, priors=(), warm_up=0)))
    assert "The 2 imported chains of 500 draws mixed." in text
    assert "Markov chain" not in text
    assert "Metropolis" not in text

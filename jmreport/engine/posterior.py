"""From the spec's `posterior` section to its draws."""

from dataclasses import replace

from jmreport.checks.posterior import posterior_result
from jmreport.checks.sample import Study
from jmreport.data import Cohort
from jmreport.errors import Problems
from jmreport.inference.imported import internal_values
from jmreport.inference.optimize import NotConverged
from jmreport.inference.posterior import Draws, Prior, Sampler
from jmreport.model.protocol import Model
from jmreport.parallel import Workers
from jmreport.results.posterior import PosteriorResult
from jmreport.seeds import Stream
from jmreport.spec import SpecFile
from jmreport.spec.posterior import parse_prior


def plan_posterior(spec_file: SpecFile, cohort: Cohort, model: Model) -> Sampler | Draws:
    """Raises InputError for a prior or an imported draw that does not suit the model."""
    settings, problems = spec_file.spec.posterior, Problems()
    assert settings is not None
    if cohort.imported_draws is not None:
        return Draws(model, internal_values(model, cohort.dataset, cohort.imported_draws))
    prior = Prior.default(model, cohort.dataset)
    for parameter, text in settings.priors.items():
        with problems.gathering(), spec_file.at("posterior", "priors", parameter):
            prior = prior.with_term(parameter, *parse_prior(text))
    problems.raise_any()
    return Sampler(prior, settings.chains, settings.draws)


def with_posterior(
    study: Study, planned: Sampler | Draws, workers: Workers
) -> tuple[Study, PosteriorResult, dict[Stream, range]]:
    if isinstance(planned, Draws):
        return replace(study, posterior=planned), posterior_result(None, planned, None), {}
    fit, stream = study.fit, Stream(study.master_seed, "posterior", "posterior chains")
    if fit.failure is not None:
        return study, posterior_result(planned.prior, None, "the fit failed"), {}
    streams = {stream: planned.stream_indices}
    try:
        draws = planned.sample(fit, [(fit.model, fit.data)], stream, workers)
    except NotConverged as stopped:
        return study, posterior_result(planned.prior, None, stopped.cause), streams
    return replace(study, posterior=draws), posterior_result(planned.prior, draws, None), streams

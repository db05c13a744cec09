"""From the spec's `posterior` section to its draws."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from jmreport.checks.base import Check
from jmreport.checks.reference.replicates import POSTERIOR_DRAWS, Replicates
from jmreport.data import Cohort
from jmreport.engine.stages import Findings, StageOutput
from jmreport.errors import Problems
from jmreport.failures import Failure, attempt
from jmreport.inference.imported import internal_values
from jmreport.inference.optimize import NotConverged
from jmreport.inference.posterior import Draws, Prior, Sampler
from jmreport.inference.posterior.diagnostics import thinned
from jmreport.inference.posterior.draws import LEAST_ESS, MOST_R_HAT
from jmreport.inference.study import Study
from jmreport.model.protocol import Model
from jmreport.parallel import Workers
from jmreport.results.posterior import ParameterPosterior, PosteriorResult, PriorRecord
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
    streams: dict[Stream, range] = {}
    found: Draws | Failure = Failure("the fit failed")
    if isinstance(planned, Draws):
        found = planned
    elif study.fit.failure is None:
        stream = Stream(study.master_seed, "posterior", "posterior chains")
        streams[stream] = planned.stream_indices
        found = attempt(lambda: _sampled(study, planned, stream, workers))
    prior = planned.prior if isinstance(planned, Sampler) else None
    if isinstance(found, Failure):
        return study, posterior_result(prior, None, found.cause), streams
    return replace(study, posterior=found), posterior_result(prior, found, None), streams


def posterior_stage(
    study: Study, planned: Sampler | Draws, checks: list[Check], workers: Workers
) -> StageOutput:
    study, result, streams = with_posterior(study, planned, workers)
    findings, draws = Findings(posterior=result, streams=Findings.spans(streams)), study.posterior
    if draws is None:
        return StageOutput(findings)
    most = max((c.plan.replicates for c in checks if c.plan.reference == "posterior"), default=0)
    replicates = {POSTERIOR_DRAWS: _behind_replicates(study, draws, most)} if most else {}
    return StageOutput(findings, replicates=replicates, draws=draws.thetas)


def _sampled(study: Study, sampler: Sampler, stream: Stream, workers: Workers) -> Draws | Failure:
    fit = study.fit
    try:
        return sampler.sample(fit, [(fit.model, fit.data)], stream, workers)
    except NotConverged as stopped:
        return Failure(stopped.cause)


def _behind_replicates(study: Study, draws: Draws, count: int) -> Replicates:
    """On the internal scale, so that a replay takes the very same draw without sampling."""
    size = len(study.fit.theta)
    names = tuple(f"theta{k + 1}" for k in range(size))
    thetas = np.array([draws.spread_evenly(index + 1) for index in range(count)])
    return Replicates(names, (False,) * size, study.fit.theta, thetas, [None] * count)


def posterior_result(
    prior: Prior | None, draws: Draws | None, failure: str | None
) -> PosteriorResult:
    """`prior` is None for imported draws."""
    priors = tuple(
        PriorRecord(**{name: getattr(term, name) for name in PriorRecord.model_fields})
        for term in (prior.in_force.values() if prior else ())
    )
    plan = PosteriorResult(
        imported=prior is None,
        failure=failure,
        most_r_hat=MOST_R_HAT,
        least_ess=LEAST_ESS,
        priors=priors,
    )
    if draws is None:
        return plan
    found = {
        "mixed": draws.mixed,
        "chains": draws.thetas.shape[0],
        "draws": draws.thetas.shape[1],
        "warm_up": draws.warm_up,
        "acceptance": draws.acceptance,
        "integration_change": draws.integration_change,
        "parameters": tuple(_parameters(draws)),
    }
    return PosteriorResult.model_validate(dict(plan) | found)


def _parameters(draws: Draws) -> Iterator[ParameterPosterior]:
    each = zip(draws.names, draws.reported, *draws.mixing, strict=True)
    for name, values, r_hat, bulk, tail in each:
        lower, upper = np.quantile(values, [0.025, 0.975])
        yield ParameterPosterior(
            parameter=name,
            mean=values.mean(),
            sd=values.std(ddof=1),
            lower=lower,
            upper=upper,
            ess_bulk=bulk,
            ess_tail=tail,
            r_hat=r_hat,
            traces=thinned(values),
        )

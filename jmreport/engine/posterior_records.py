"""The posterior, as the results hold it."""

from collections.abc import Iterator

import numpy as np

from jmreport.inference.posterior import Draws, Prior
from jmreport.inference.posterior.diagnostics import thinned
from jmreport.inference.posterior.draws import LEAST_ESS, MOST_R_HAT
from jmreport.results.posterior import ParameterPosterior, PosteriorResult, PriorRecord


def posterior_result(
    prior: Prior | None, draws: Draws | None, failure: str | None
) -> PosteriorResult:
    """`prior` is None for imported draws."""
    priors = tuple(
        PriorRecord(**{name: getattr(term, name) for name in PriorRecord.model_fields})
        for term in (prior.terms.values() if prior else ())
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
    names = draws.model.reported(draws.pooled[0])
    for name, values, r_hat, bulk, tail in zip(names, draws.reported, *draws.mixing, strict=True):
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

"""The posterior of the parameters, and its sampler's diagnostics."""

from jmreport.results.base import Number, Numbers, Record


class PriorRecord(Record):
    parameter: str
    """A reported parameter, or `correlations` for all of them."""
    distribution: str
    """normal(mean, sd), lognormal(meanlog, sdlog), loglog_normal(mean, sd), half_normal(scale) or
    lkj(shape)."""
    arguments: Numbers
    centred: bool
    """On the value at the mean covariates; for a hazard's intercept, on the log cumulative hazard
    there at the mean follow-up time."""
    default: bool


class ParameterPosterior(Record):
    parameter: str
    mean: Number
    sd: Number
    lower: Number
    upper: Number
    """The central 95% interval."""
    ess_bulk: Number
    ess_tail: Number
    r_hat: Number
    traces: tuple[Numbers, ...]
    """One for each chain, evenly thinned."""


class PosteriorResult(Record):
    imported: bool
    failure: str | None = None
    mixed: bool = False
    """Every R-hat is at most `most_r_hat`, and every ESS at least `least_ess`."""
    most_r_hat: float
    least_ess: int
    chains: int = 0
    draws: int = 0
    """In each chain, after `warm_up` more."""
    warm_up: int = 0
    acceptance: Number = None
    integration_change: Number = None
    """The SD, over the posterior, of what a finer rule adds to the log-likelihood."""
    priors: tuple[PriorRecord, ...] = ()
    parameters: tuple[ParameterPosterior, ...] = ()
    """A held parameter has no place here, or among the priors."""

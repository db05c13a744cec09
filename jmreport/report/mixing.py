"""Finds the stored diagnostics that miss the stored limits, so that the text can point to them."""

from jmreport.results.posterior import ParameterPosterior, PosteriorResult


def misses(parameter: ParameterPosterior, posterior: PosteriorResult) -> list[str]:
    """A diagnostic that could not be computed counts as a miss."""
    met = {
        "r_hat": parameter.r_hat is not None and parameter.r_hat <= posterior.most_r_hat,
        "ess_bulk": (parameter.ess_bulk or 0) >= posterior.least_ess,
        "ess_tail": (parameter.ess_tail or 0) >= posterior.least_ess,
    }
    return [name for name, within in met.items() if not within]


def unmixed(posterior: PosteriorResult) -> list[ParameterPosterior]:
    return [parameter for parameter in posterior.parameters if misses(parameter, posterior)]

"""The posterior of the parameters, with the random effects integrated out."""

from jmreport.inference.posterior.draws import Draws
from jmreport.inference.posterior.priors import Prior
from jmreport.inference.posterior.sampler import Sampler

__all__ = ["Draws", "Prior", "Sampler"]

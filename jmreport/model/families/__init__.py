"""Response distributions. A new family is one file and one line here."""

from jmreport.model.families.base import Density, Family
from jmreport.model.families.bernoulli import Bernoulli
from jmreport.model.families.gaussian import Gaussian
from jmreport.model.families.negative_binomial import NegativeBinomial
from jmreport.model.families.ordinal import Ordinal
from jmreport.model.families.poisson import Poisson

__all__ = ["FAMILIES", "Density", "Family"]

_ALL: tuple[type[Family], ...] = (Gaussian, Bernoulli, Ordinal, Poisson, NegativeBinomial)
FAMILIES = {family.name: family for family in _ALL}

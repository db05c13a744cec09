"""Response distributions. A new family is one file and one line here."""

from jmreport.model.families.base import Density, Family
from jmreport.model.families.bernoulli import Bernoulli
from jmreport.model.families.beta import Beta
from jmreport.model.families.binomial import Binomial
from jmreport.model.families.gamma import Gamma
from jmreport.model.families.gaussian import Gaussian
from jmreport.model.families.negative_binomial import NegativeBinomial
from jmreport.model.families.ordinal import Ordinal
from jmreport.model.families.poisson import Poisson
from jmreport.model.families.student_t import StudentT
from jmreport.model.families.zero_inflated import ZeroInflatedNegativeBinomial, ZeroInflatedPoisson

__all__ = ["FAMILIES", "Density", "Family"]

_ALL: tuple[type[Family], ...] = (
    Gaussian,
    StudentT,
    Gamma,
    Beta,
    Bernoulli,
    Binomial,
    Ordinal,
    Poisson,
    NegativeBinomial,
    ZeroInflatedPoisson,
    ZeroInflatedNegativeBinomial,
)
FAMILIES = {family.name: family for family in _ALL}

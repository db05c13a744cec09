"""How an endpoint's values are distributed, given the random effects."""

from jmreport.model.families import Family
from jmreport.model.measurements.base import MeasurementModel
from jmreport.model.measurements.exponential import ExponentialRows
from jmreport.model.measurements.independent import IndependentRows
from jmreport.model.measurements.normal import NormalRows
from jmreport.model.measurements.unequal import UnequalRows
from jmreport.model.measurements.unstructured import UnstructuredRows

MEASUREMENT_MODELS: tuple[type[MeasurementModel], ...] = (
    UnstructuredRows,
    ExponentialRows,
    UnequalRows,
    NormalRows,
    IndependentRows,
)


def measurement_model(family: Family) -> MeasurementModel:
    """The first in the registry that serves."""
    return next(model for model in MEASUREMENT_MODELS if model.serves(family))()

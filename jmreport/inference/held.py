"""Parameters that the spec holds at given values."""

from jmreport.model.dataset import Dataset
from jmreport.model.protocol import Model
from jmreport.spec import SpecFile


def holding(model: Model, data: Dataset, spec_file: SpecFile) -> Model:
    """The model with the spec's `fixed` values. Raises InputError for one that cannot be held."""
    if spec_file.spec.fixed:
        raise NotImplementedError
    return model

"""The scale on which an endpoint is shown: that of the data, as far as the model has one."""

from dataclasses import dataclass

import numpy as np

from jmreport.data import Cohort
from jmreport.data.designs.responses import takes_zero_or_one
from jmreport.data.formulas.interpreter import bind, input_of
from jmreport.data.formulas.inverse import Inverse
from jmreport.data.readers.values import NUMBER
from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Measurements
from jmreport.model.design import Endpoint
from jmreport.spec import Spec
from jmreport.spec.syntax.expression import Name

FEW_TRIALS = 4
"""With no more than these, the percentiles of a share hardly move."""
DIGITS = 10


@dataclass(frozen=True, eq=False)
class Scale:
    place: int
    """Of the endpoint."""
    endpoint: Endpoint
    label: str
    levels: tuple[str, ...]
    """Of an ordinal endpoint."""
    is_share: bool
    """Its values are summarized by their mean: they are 0 or 1, or out of a few trials."""
    inverse: Inverse | None = None

    @staticmethod
    def of(spec: Spec, cohort: Cohort, place: int) -> Scale:
        endpoint, raw = cohort.endpoints[place], cohort.raw_responses[place]
        settings, rows = spec.endpoints[endpoint.name], cohort.dataset.measurements[place]
        response, levels = settings.response, settings.levels
        if endpoint.trials is not None:
            few = bool(endpoint.trials(rows.unit, rows.time).max() <= FEW_TRIALS)
            return Scale(place, endpoint, f"{response.label} / {settings.trials}", (), few)
        # A response that involves another column, such as a change from baseline, stands as it is.
        alone = raw.column and len({name.casefold() for name in response.columns}) == 1
        if not alone or endpoint.family.discrete or isinstance(response.node, Name):
            binary = takes_zero_or_one(endpoint.family) and not levels
            return Scale(place, endpoint, response.label, levels, binary)
        function = bind(response.node, lambda _: input_of(None, NUMBER, raw.column))
        anchor = float(np.median(raw.values)) if raw.singular_value is None else raw.singular_value
        inverse = Inverse(function, anchor, raw.direction)
        return Scale(place, endpoint, raw.column, (), False, inverse)

    @property
    def is_categorical(self) -> bool:
        return self.is_share or bool(self.levels)

    @property
    def direction(self) -> int:
        return self.inverse.direction if self.inverse else 1

    def per_trial(self, values: Floats, subjects: Ints, rows: Measurements) -> Floats:
        trials = self.endpoint.trials
        return values if trials is None else values / trials(subjects, rows.time)

    def shown(self, values: Floats) -> Floats:
        """From the model's scale, without the last digits that the way there and back changes."""
        if self.inverse is None:
            return values
        undone = self.inverse(values)
        return np.array([float(f"{v:.{DIGITS}g}") for v in undone.flat]).reshape(undone.shape)

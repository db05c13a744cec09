"""A hazard ratio that changes with time."""

from collections.abc import Iterator

import numpy as np

from jmreport.repairs.edits import Edit, Repairable
from jmreport.spec.survival import split_form


def edits(model: Repairable) -> Iterator[Edit]:
    follow_up = model.cohort.dataset.follow_up
    for k, part in enumerate(model.hazard_parts):
        assert follow_up is not None
        step = f"I(time > {float(f'{np.median(follow_up.occurrences(k).time):.3g}'):g})"
        for variable in part.covariates:
            if not part.crosses(variable.columns[0], with_time=True):
                yield part.adding(f"{variable.text}:time")
                yield part.adding(f"{variable.text}:{step}")
        for owner, forms in model.spec.hazards[part.name].association.items():
            if owner in model.spec.endpoints and not any(split_form(each).by for each in forms):
                for form in forms:
                    does = f"let its link to {owner} by {form} change with time"
                    yield part.edit(does, association={owner: [*forms, f"{form}:time"]})

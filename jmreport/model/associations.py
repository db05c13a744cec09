"""How an endpoint enters a hazard: the linear map from (β, b) to one term of the log hazard."""

from collections.abc import Callable

from jmreport.model.arrays import Floats, Ints
from jmreport.model.design import Rows, Trajectory


def current_value(trajectory: Trajectory, subjects: Ints, times: Floats) -> Rows:
    return trajectory.design(subjects, times)


ASSOCIATIONS: dict[str, Callable[[Trajectory, Ints, Floats], Rows]] = {"value": current_value}

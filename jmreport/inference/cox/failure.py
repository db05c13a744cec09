"""Why a Cox model has no estimates."""

from collections.abc import Iterable

from jmreport.inference.optimize import NotConverged
from jmreport.model.arrays import Floats


class CoxNotConverged(NotConverged):
    """`running_off` indexes the coefficients that head for infinity, with the sign that they have
    in `theta`. `uninformed` indexes those that the data cannot tell apart, or say nothing of."""

    def __init__(
        self,
        cause: str,
        theta: Floats,
        running_off: Iterable[int] = (),
        uninformed: Iterable[int] = (),
    ) -> None:
        super().__init__(cause, theta)
        self.running_off = tuple(map(int, running_off))
        self.uninformed = tuple(map(int, uninformed))

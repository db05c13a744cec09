"""What each reported parameter is. Its name follows from these fields, and is never parsed."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Role = Literal[
    "intercept", "coefficient", "association", "ancillary", "baseline", "sd", "correlation"
]


@dataclass(frozen=True)
class AssociatedWith:
    """What an association multiplies."""

    form: str
    endpoint: str
    effect: str
    """The column of one random effect, or empty."""
    by: str
    """The covariate by which it differs, or empty."""
    lag: float = 0.0

    @property
    def stem(self) -> str:
        lag = f",lag={self.lag:.15g}" * bool(self.lag)
        return f"{self.form}({self.endpoint}{'.' * bool(self.effect)}{self.effect}{lag})"

    @property
    def term(self) -> str:
        return f"{self.stem}:{self.by}" if self.by else self.stem


@dataclass(frozen=True)
class Parameter:
    part: str
    """Its endpoint or event. A correlation has none."""
    role: Role
    term: str
    stratum: str = ""
    association: AssociatedWith | None = None
    of_spread: bool = False
    """An ancillary parameter that is a coefficient of the `spread` formula."""
    decay: bool = False
    """A serial correlation, one unit of time apart."""
    visits: tuple[float, ...] = ()
    """Of an unstructured covariance: the time of this SD, or the two of this correlation."""

    @property
    def name(self) -> str:
        if self.role == "correlation":
            return f"cor({self.term})"
        name = f"{self.part}.{self.term}" + f"[{self.stratum}]" * bool(self.stratum)
        return f"sd({name})" if self.role == "sd" else name


def correlation_of(first: str, second: str) -> Parameter:
    return Parameter("", "correlation", f"{first},{second}")


def names_of(parameters: Iterable[Parameter], *roles: Role) -> list[str]:
    """Of those in these roles, or of all."""
    return [each.name for each in parameters if not roles or each.role in roles]


def named(parameters: Iterable[Parameter], *values: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """The arrays' last axes, joined, hold one value for each parameter."""
    joined = np.concatenate(values, axis=-1)
    return {each.name: joined[..., k] for k, each in enumerate(parameters)}

"""A baseline with its own parameters in each stratum."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Floats, Ints
from jmreport.model.hazards.baselines.base import Baseline, LogHazard


@dataclass(frozen=True, kw_only=True)
class Stratified(Baseline):
    """`omega` holds the first parameter of every stratum, then the second, and so on."""

    each: Baseline
    labels: tuple[str, ...]

    @property
    def names(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        leading, trailing = (
            tuple(name for name in part for _ in self.labels) for part in self.each.names
        )
        return leading, trailing

    @property
    def breaks(self) -> tuple[float, ...]:
        return self.each.breaks

    @property
    def coefficient_map(self) -> Floats:
        return np.asarray(np.kron(self.each.coefficient_map, np.eye(len(self.labels))), float)

    def start(self, rate: float) -> Floats:
        return np.repeat(self.each.start(rate), len(self.labels))

    def features(self, times: Floats) -> Floats:
        return self.each.features(times)

    def log_hazard(self, features: Floats, strata: Ints, omega: Floats) -> LogHazard:
        count = len(self.labels)
        found = self.each.log_hazard(features, strata, omega.reshape(-1, count)[:, strata, None])
        within = np.equal.outer(np.arange(count), strata)[:, :, None]
        second = {
            (i * count + s, j * count + s): second * within[s]
            for (i, j), second in found.second.items()
            for s in range(count)
        }
        first = (found.first[:, None] * within).reshape(len(omega), *found.value.shape)
        return LogHazard(found.value, first, second)

    def natural(self, omega: NDArray[Any], shift: NDArray[Any]) -> NDArray[Any]:
        parts = [self.each.natural(part, shift) for part in self._by_stratum(omega)]
        return np.stack(parts, axis=-1).reshape(omega.shape)

    def internal(self, values: Floats, shift: float) -> Floats:
        parts = [self.each.internal(part, shift) for part in self._by_stratum(values)]
        return np.stack(parts, axis=-1).ravel()

    def node_power(self, omega: Floats) -> float:
        return max(map(self.each.node_power, self._by_stratum(omega)))

    def _by_stratum(self, omega: NDArray[Any]) -> list[NDArray[Any]]:
        return [omega[..., s :: len(self.labels)] for s in range(len(self.labels))]

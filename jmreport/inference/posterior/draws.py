"""Posterior draws, and whether their chains have mixed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jmreport.inference.posterior import diagnostics
from jmreport.model.arrays import Floats
from jmreport.model.parameters.naming import names_of
from jmreport.model.protocol import Model

MOST_R_HAT, LEAST_ESS = 1.01, 400


@dataclass(frozen=True)
class Draws:
    model: Model
    thetas: Floats
    """(chains, draws, parameters)"""
    warm_up: int = 0
    acceptance: float = np.nan
    integration_change: float = np.nan

    @property
    def pooled(self) -> Floats:
        return self.thetas.reshape(-1, self.thetas.shape[2])

    @cached_property
    def names(self) -> list[str]:
        """Of the reported parameters that are not held."""
        return [n for n in names_of(self.model.parameters) if n not in self.model.held.values]

    @cached_property
    def reported(self) -> Floats:
        """Their draws on the reported scale, as (parameters, chains, draws)."""
        values = self.model.reported(self.thetas)
        return np.moveaxis(np.stack([values[name] for name in self.names], axis=-1), 2, 0)

    @cached_property
    def mixing(self) -> tuple[Floats, Floats, Floats]:
        """Each one's R-hat, bulk ESS and tail ESS."""
        values = self.reported
        return diagnostics.r_hat(values), diagnostics.ess(values), diagnostics.ess(values, "tail")

    @property
    def mixed(self) -> bool:
        r_hat, bulk, tail = self.mixing
        return bool(np.all((r_hat <= MOST_R_HAT) & (bulk >= LEAST_ESS) & (tail >= LEAST_ESS)))

    def spread_evenly(self, index: int) -> Floats:
        """The draw for replicate `index`. Any first few replicates cover all chains, far apart."""
        golden = (5**0.5 - 1) / 2
        return np.asarray(self.pooled[int(index * golden % 1 * len(self.pooled))])

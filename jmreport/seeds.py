"""The one place that makes random generators."""

import hashlib
from dataclasses import dataclass

import numpy as np

GENERATOR = "PCG64"
OBSERVED = 0
"""The index of the observed data. Replicates count from 1."""


@dataclass(frozen=True)
class Stream:
    """A family of generators that depend on the master seed, the name and an index alone."""

    master: int
    name: str
    purpose: str

    def spawn_key(self, index: int) -> tuple[int, ...]:
        digest = hashlib.sha256(self.name.encode()).digest()
        return *(int.from_bytes(digest[k : k + 4], "big") for k in range(0, 16, 4)), index

    def generator(self, index: int) -> np.random.Generator:
        sequence = np.random.SeedSequence(self.master, spawn_key=self.spawn_key(index))
        return np.random.Generator(np.random.PCG64(sequence))


def fixed_generator() -> np.random.Generator:
    """For the constants of integration rules, which no seed may change."""
    return np.random.Generator(np.random.PCG64(0))

"""What one pass over the likelihood gives."""

from dataclasses import dataclass
from typing import Protocol

from jmreport.model.arrays import Floats


@dataclass(frozen=True)
class Evaluation:
    """The log-likelihood at one θ. Derivatives above the order that was asked for are empty."""

    log_likelihoods: Floats
    """(subjects,)"""
    scores: Floats
    """(subjects, parameters)"""
    information: Floats
    """The weighted sum over subjects, or on request (subjects, parameters, parameters)."""
    modes: Floats
    """Where the integration was centred, from which the next evaluation can start."""


class Likelihood(Protocol):
    def __len__(self) -> int: ...

    def evaluate(
        self,
        theta: Floats,
        order: int,
        weights: Floats | None = None,
        near: Evaluation | None = None,
    ) -> Evaluation:
        """The log-likelihood, with scores if `order` is 1, and information too if it is 2.

        The information is summed with the subjects' `weights`, or kept by subject without them. The
        search for modes starts from those of `near`. Raises FloatingPointError or LinAlgError where
        θ is too extreme.
        """

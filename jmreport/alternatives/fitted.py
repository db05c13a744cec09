"""A fitted model as a likelihood-ratio test sees it, and why a pair can have no test."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from jmreport.alternatives.candidate import Candidate
from jmreport.inference.fit import Fit
from jmreport.model.parameters.scaled_endpoint import ScaledEndpoint


class NoTest(Exception):
    """The likelihood ratio has no known distribution. The argument says why."""


@dataclass(frozen=True)
class Fitted(Candidate):
    fit: Fit

    @property
    def n_free(self) -> int:
        return int(self.fit.free.shape[1])

    def endpoint(self, name: str) -> ScaledEndpoint:
        return self.fit.model.structure.endpoints[self.place(name)]

    @cached_property
    def free_roles(self) -> Counter[str]:
        return Counter(p.role for p in self.fit.model.parameters if p.name not in self.spec.fixed)


def not_nested(part: str) -> NoTest:
    return NoTest(f"the models were not found to be nested in {part}")

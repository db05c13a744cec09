"""A fitted study, which checks, deletions and predictions all start from."""

from dataclasses import dataclass

from jmreport.data import Cohort
from jmreport.inference.fit import Fit
from jmreport.inference.posterior import Draws
from jmreport.model.protocol import Scheme
from jmreport.seeds import Stream


@dataclass(frozen=True)
class Study:
    """All that a worker needs, and the names of the random streams."""

    cohort: Cohort
    fit: Fit
    master_seed: int
    randomizations: int
    posterior: Draws | None = None

    def replicate_stream(self, reference: str, scheme: Scheme) -> Stream:
        return Stream(self.master_seed, f"replicates/{reference}/{scheme}", "simulated data set")

    def expectation_stream(self, scheme: Scheme) -> Stream:
        return Stream(self.master_seed, f"expectations/{scheme}", "inner simulations")

    def randomization_stream(self, check_id: str) -> Stream:
        return Stream(self.master_seed, f"randomizations/{check_id}", "residual randomizations")

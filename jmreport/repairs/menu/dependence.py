"""Endpoints or recurrent events that go together."""

from collections.abc import Iterator

from jmreport.repairs.edits import WHOLE_MODEL, Edit, Repairable


def edits(model: Repairable) -> Iterator[Edit]:
    if model.spec.dependence == "independent" and model.n_with_effects > 1:
        yield Edit(WHOLE_MODEL, "correlate the random effects", {"dependence": "correlated"})
    if model.spec.dependence != "copula":
        yield Edit(WHOLE_MODEL, "join the endpoints by a copula", {"dependence": "copula"})

"""Errors that are more alike the nearer they are in time."""

from collections.abc import Iterator

from jmreport.repairs.edits import Edit, Repairable

_RICHER = {
    "none": ("exponential", "exponential_with_noise"),
    "exponential": ("exponential_with_noise",),
}


def edits(model: Repairable) -> Iterator[Edit]:
    for part in model.endpoint_parts:
        if model.n_times(part.name) > 2:
            for serial in _RICHER.get(model.spec.endpoints[part.name].serial, ()):
                does = f"give its errors the serial correlation {serial}"
                yield part.edit(does, serial=serial)

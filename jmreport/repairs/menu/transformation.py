"""Another scale for the response."""

from collections.abc import Iterator
from dataclasses import replace

from jmreport.repairs.edits import Edit, Repairable, written
from jmreport.spec.syntax.expression import Call, Name
from jmreport.spec.syntax.formula import with_response

_OF_POSITIVE: dict[str | None, str] = {None: "{}", "log": "log({})", "sqrt": "sqrt({})"}
_WITH_ZEROS: dict[str | None, str] = {"log": "log({} + 1)"}


def edits(model: Repairable) -> Iterator[Edit]:
    for part, endpoint in zip(model.endpoint_parts, model.cohort.endpoints, strict=True):
        response = model.spec.endpoints[part.name].response
        # An offset is in the response's units.
        if not endpoint.family.additive or part.formula.offsets:
            continue
        match response.node:
            case Name(column) | Call("log" | "sqrt", (Name(column),)):
                least = model.cohort.raw_responses[model.place(part.name)].values.min()
                for function, scale in (_OF_POSITIVE if least > 0 else _WITH_ZEROS).items():
                    if least >= 0 and function != response.function:
                        new = scale.format(written(column))
                        edit = part.edit(f"model {new}", formula=with_response(part.text, new))
                        # The Box-Cox family takes in both.
                        yield replace(edit, beyond=1, rescales=True)

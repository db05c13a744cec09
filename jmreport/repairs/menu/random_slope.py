"""Subjects who differ in their level, their slope or their bend."""

from collections.abc import Iterator
from dataclasses import replace

from jmreport.repairs.edits import Edit, Repairable, plus
from jmreport.repairs.menu.time_trend import degrees_of
from jmreport.spec.syntax.formula import parse_formula, with_variable

MOST_DF = 2


def edits(model: Repairable) -> Iterator[Edit]:
    """Each adds one effect, whose variance is zero in the old model."""
    return (replace(edit, on_boundary=True) for edit in _with_one_more(model))


def _with_one_more(model: Repairable) -> Iterator[Edit]:
    for part in model.endpoint_parts:
        if part.time is None:
            continue
        if (random := model.spec.endpoints[part.name].random) is None:
            yield part.edit("add a random intercept", random="~ 1")
            continue
        # One time more than effects is needed, to tell them from the errors.
        room = min(model.n_times(part.name) - 2, MOST_DF)
        match [each for each in parse_formula(random).variables if part.uses_time(each)]:
            case [] if room >= 1:
                yield part.edit(
                    f"add a random slope in {part.time}", random=plus(random, part.time)
                )
            case [slope] if degrees_of(slope) == 1 and room >= 2:
                curve = f"ns({part.time}, 2)"
                bent = with_variable(random, slope, curve)
                yield part.edit(f"give each subject its own curve, {curve}", random=bent)

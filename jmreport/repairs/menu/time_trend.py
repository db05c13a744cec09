"""A mean that bends in time."""

from collections.abc import Iterator
from dataclasses import replace

from jmreport.repairs.edits import Edit, Part, Repairable
from jmreport.spec.syntax.expression import Call, Constant, Name
from jmreport.spec.syntax.formula import Variable, with_variable

MOST_DF = 6


def edits(model: Repairable) -> Iterator[Edit]:
    for part in model.endpoint_parts:
        if part.time is None or any(trend.function == "C" for trend in part.trends):
            continue
        time, room = part.time, min(model.n_times(part.name) - 1, MOST_DF)
        match part.trends:
            case [] if room and not any(map(part.uses_time, part.formula.variables)):
                yield part.adding(time)
                if room >= 3:
                    yield part.adding(f"ns({time}, 3)")
            case [trend] if (df := degrees_of(trend)) is not None:
                yield from _splines(part, trend, df, room)
                # A power leaves the treatment's interactions with time as they are.
                is_crossed = sum(trend in term for term in part.formula.terms) > 1
                if isinstance(trend.node, Name) and is_crossed and room >= 2:
                    yield part.adding(f"I({time}^2)")
            case [*trends] if trends and all(each.function in (None, "I") for each in trends):
                if (power := len(trends) + 1) <= min(room, 3):
                    yield part.adding(f"I({time}^{power})")
            case [_] if room >= 2:
                yield part.adding(time)


def degrees_of(trend: Variable) -> int | None:
    """Of a plain column, or of a natural spline that gives only their number."""
    match trend.node:
        case Name():
            return 1
        case Call("ns", (Name(), Constant(float(df)))):
            return int(df)
    return None


def _splines(part: Part, trend: Variable, df: int, room: int) -> Iterator[Edit]:
    for more in range(df + 1, min(df + 2, room) + 1):
        spline = f"ns({part.time}, {more})"
        formula = with_variable(part.text, trend, spline)
        # The old knots are not among the new ones.
        yield replace(
            part.edit(f"replace {trend.text} by {spline}", formula=formula), beyond=df - 1
        )

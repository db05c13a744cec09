"""Numbers and names as the report prints them. A number that does not exist is a dash."""

import math
import re
from string import ascii_uppercase

from markupsafe import Markup

from jmreport.results.checks import Statistic

MISSING = "–"
MOST_DECIMALS = 6


def number(value: float | None, digits: int = 3) -> str:
    """To significant digits, but never rounding away a whole number's own."""
    if value is None:
        return MISSING
    if value == 0:
        return "0"
    scientific = f"{value:.{digits - 1}e}"
    exponent = int(scientific.partition("e")[2])
    if not -5 <= exponent < 9:
        return scientific.replace("-", "−")
    return fixed(value, max(digits - 1 - exponent, 0))


def fixed(value: float | None, places: int | None = 2) -> str:
    """With `places` None, to significant digits."""
    if value is None or places is None:
        return number(value)
    return f"{value:z,.{places}f}".replace("-", "−")


def whole(value: int) -> str:
    return f"{value:,}"


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def percent(share: float | None, places: int | None = None) -> str:
    if share is None:
        return MISSING
    return f"{100 * share:.6g}%" if places is None else f"{100 * share:.{places}f}%"


def p_value(p: float | None, level: float = 0.95) -> str:
    """Three decimals, and more where rounding would put it on zero or on the threshold."""
    if p is None:
        return MISSING
    edges = {0.0, round(1 - level, 10)} - {round(p, 10)}
    places = next((k for k in range(3, 9) if round(p, k) not in edges), 9)
    return fixed(p, places)


def decimals(statistic: Statistic) -> int | None:
    """Enough to show the interval's width, and on which side of each end the observed value is."""
    observed, lower, upper = statistic.observed, statistic.lower, statistic.upper
    if observed is None or lower is None or upper is None:
        return None
    if lower == upper:
        return 0 if observed.is_integer() and lower.is_integer() else None
    least = max(0, 2 - math.floor(math.log10(2 * abs(upper - lower))))
    ends = [end for end in (lower, upper) if not math.isclose(end, observed)]
    for places in range(min(least, 3) if abs(upper - lower) > 0.01 else least, MOST_DECIMALS + 1):
        if all(round(end, places) != round(observed, places) for end in ends):
            return places
    return None


def letter(index: int) -> str:
    """A, B, ..., Z, AA, AB, ..."""
    earlier, last = divmod(index, len(ascii_uppercase))
    return (letter(earlier - 1) if earlier else "") + ascii_uppercase[last]


def breakable(name: str) -> Markup:
    """Lets a long name wrap at its own joints before it is cut anywhere else."""
    return Markup("<wbr>").join(re.split(r"(?<=[._,(:/])(?=[^\W\d])", name))

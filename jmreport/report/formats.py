"""Numbers and names as the report prints them. A number that does not exist is a dash."""

import math
import re
from string import ascii_uppercase

from markupsafe import Markup, escape

from jmreport.results.checks import Statistic

MISSING = "–"
MOST_DECIMALS = 6
_LETTER = r"(?:&(?!nbsp;)#?\w+;|[^\s&])"
PIECE = re.compile(rf"{_LETTER}{{1,16}}")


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
    """With `places` None: a whole number as it is, and any other to significant digits."""
    if value is None or abs(value) >= 1e9:
        return number(value)
    if places is None:
        return whole(int(value)) if float(value).is_integer() else number(value)
    return f"{value:z,.{places}f}".replace("-", "−")


def shift(value: float | None) -> str:
    """Two decimals, and more in a study so large that every shift would round to nothing."""
    return number(value, 2) if value is not None and 1e-5 <= abs(value) < 0.05 else fixed(value)


def exactly(value: float | None) -> str:
    """A number that the user chose, such as a landmark, with no digit added or lost."""
    return MISSING if value is None else f"{value:z,.12g}".replace("-", "−")


def brief(value: float) -> str:
    """To four significant digits, with no trailing zero."""
    return exactly(float(f"{value:.4g}"))


def whole(value: int) -> str:
    return f"{value:,}".replace("-", "−")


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


def probability(value: float | None) -> str:
    """Three decimals, but a risk is never rounded to certainty."""
    if value is not None and 0 < value < 0.0005:
        return "<0.001"
    return ">0.999" if value is not None and 0.9995 <= value < 1 else fixed(value, 3)


def decimals(statistic: Statistic) -> int | None:
    """Enough to show the interval's width, and on which side of each end the observed value is."""
    observed, lower, upper = statistic.observed, statistic.lower, statistic.upper
    if observed is None or lower is None or upper is None or math.isclose(lower, upper):
        return None
    if all(value.is_integer() for value in (observed, lower, upper)):
        return 0
    width = abs(upper - lower)
    least = 3 if 0.01 < width < 5 else max(0, 1 - math.floor(math.log10(width / 5)))
    ends = [end for end in (lower, upper) if not math.isclose(end, observed)]
    for places in range(least, MOST_DECIMALS + 1):
        if all(round(end, places) != round(observed, places) for end in ends):
            return places
    return None


def precision(error: float | None) -> int | None:
    """The decimals that give a standard error two significant digits."""
    if not error or not 10.0 ** (1 - MOST_DECIMALS) <= error < 1e6:
        return None
    return max(0, 1 - math.floor(math.log10(error)))


def estimate(value: float | None, error: float | None) -> str:
    """To the precision of its standard error, but never to fewer than three significant digits."""
    places = precision(error)
    if places is None or not value or abs(value) < 10.0 ** (2 - places):
        return number(value)
    return fixed(value, places)


def decay(rho: float | None, error: float | None) -> str:
    """A correlation one unit of time apart. In a short unit, its digits lie in 1 − ρ."""
    if rho is None or not 0.9 < rho < 1:
        return estimate(rho, error)
    return fixed(rho, max(precision(error) or 0, 1 - math.floor(math.log10(1 - rho))))


def beside(value: float | None, limit: float, places: int) -> str:
    """With more decimals where rounding would put it on a limit that it is not on."""
    while value is not None and value != limit == round(value, places) and places < MOST_DECIMALS:
        places += 1
    return fixed(value, places)


class _Lexicon(dict[str, str]):
    fallback: str | None

    def __missing__(self, name: str) -> str:
        return name.replace("_", " ") if self.fallback is None else self.fallback


def lexicon(wording: dict[str, str], fallback: str | None = None) -> dict[str, str]:
    """Wording by name. A name that has none gives the fallback, or else stands for itself."""
    found = _Lexicon(wording)
    found.fallback = fallback
    return found


def letter(index: int) -> str:
    """A, B, ..., Z, AA, AB, ..."""
    earlier, last = divmod(index, len(ascii_uppercase))
    return (letter(earlier - 1) if earlier else "") + ascii_uppercase[last]


def breakable(text: str, longest: int = 28) -> Markup:
    """Lets each long word wrap at its own joints or, lacking any, now and then. Markup is kept."""
    parts = re.split(r"(<[^>]*>)", escape(text))
    parts[::2] = (
        re.sub(rf"{_LETTER}{{{longest + 1},}}", _with_breaks, part) for part in parts[::2]
    )
    return Markup("".join(parts))


def _with_breaks(word: re.Match[str]) -> str:
    joints = re.split(r"(?<=[._,(:/=])(?=[^\W\d])", word[0])
    return "<wbr>".join(piece for joint in joints for piece in PIECE.findall(joint))

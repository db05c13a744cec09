"""When two ways of writing a level or a status mean the same value."""

import re

from jmreport.spec.expression import NUMBER

MISSING = frozenset({"", ".", "na", "n/a", "#n/a", "nan", "null"})
TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
PLAIN_NUMBER = re.compile(rf"[-+]?{NUMBER}")


def level_key(text: str) -> float | str:
    """2.0 is 2, TRUE and yes are 1, and letter case does not count."""
    folded = text.strip().casefold()
    return float(folded) if PLAIN_NUMBER.fullmatch(folded) else TRUTHS.get(folded, folded)

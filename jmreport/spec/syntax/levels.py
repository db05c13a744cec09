"""When two ways of writing a level or a status mean the same value."""

import re
from collections.abc import Sequence

from jmreport.spec.syntax.expression import NUMBER

MISSING = frozenset({"", ".", "na", "n/a", "#n/a", "nan", "null"})
TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
PLAIN_NUMBER = re.compile(rf"[-+]?{NUMBER}")


def level_key(text: str) -> float | str:
    """2.0 is 2, TRUE and yes are 1, and letter case does not count."""
    folded = text.strip().casefold()
    return float(folded) if PLAIN_NUMBER.fullmatch(folded) else TRUTHS.get(folded, folded)


def find_level(text: str, labels: Sequence[str]) -> int | None:
    """The one label that the text means. An exact spelling wins, since 1 and 01 may both occur."""
    matches = [k for k, label in enumerate(labels) if label == text]
    matches = matches or [k for k, own in enumerate(labels) if level_key(own) == level_key(text)]
    return matches[0] if len(matches) == 1 else None

"""The running account of a cohort in the making: its problems, exclusions and used cells."""

from collections import defaultdict
from dataclasses import dataclass, field

from jmreport.data.records import Exclusion
from jmreport.data.table import Table
from jmreport.errors import Problems


@dataclass
class Ledger:
    problems: Problems = field(default_factory=Problems)
    dropped: dict[Table, dict[int, Exclusion]] = field(default_factory=lambda: defaultdict(dict))
    """By row. It is an exclusion only if no other source on that file keeps the row."""
    missing_cells: list[Exclusion] = field(default_factory=list)
    used_columns: dict[Table, set[str]] = field(default_factory=lambda: defaultdict(set))

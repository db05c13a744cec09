"""The running account of a cohort in the making: its problems, exclusions and used cells."""

from collections import defaultdict
from dataclasses import dataclass, field

from jmreport.data.records import Exclusion
from jmreport.data.table import Table
from jmreport.errors import Problems
from jmreport.spec.sources import Source


@dataclass
class Ledger:
    problems: Problems = field(default_factory=Problems)
    dropped: dict[Source, dict[int, Exclusion]] = field(default_factory=lambda: defaultdict(dict))
    """By row. Another source on the same file may still keep that row."""
    missing_cells: list[Exclusion] = field(default_factory=list)
    used_columns: dict[Table, set[str]] = field(default_factory=lambda: defaultdict(set))

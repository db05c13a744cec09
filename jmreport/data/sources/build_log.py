"""The running account of a cohort in the making: its problems, exclusions and used cells."""

from collections import defaultdict
from dataclasses import dataclass, field

from jmreport.data.readers.table import Table
from jmreport.data.storage.records import Exclusion
from jmreport.errors import Problems
from jmreport.model.arrays import Ints
from jmreport.spec.sources import Source


@dataclass
class BuildLog:
    problems: Problems = field(default_factory=Problems)
    dropped: dict[Source, list[tuple[Ints, str]]] = field(default_factory=lambda: defaultdict(list))
    """Rows, with their reason. Another source on the same file may still keep them."""
    lent: dict[Source, list[Ints]] = field(default_factory=lambda: defaultdict(list))
    """Dropped rows that gave a covariate to a subject who has no other."""
    missing_cells: list[Exclusion] = field(default_factory=list)
    used_columns: dict[Table, set[str]] = field(default_factory=lambda: defaultdict(set))

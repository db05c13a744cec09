"""What the treatment did, and what it would take to overturn that."""

from typing import Literal

from pydantic import Field

from jmreport.results.base import Number, Record

Quantity = Literal["value", "difference", "ratio", "direct", "indirect"]
Shifted = Literal["values", "predictor", "hazard"]
Scale = Literal["same", "increasing", "decreasing"]


class EstimandRow(Record):
    time: float | None = None
    level: str = ""
    """Of the treatment."""
    category: str = ""
    """Of an ordinal endpoint: the row is about this level or a higher one."""
    quantity: Quantity = "value"
    estimate: Number = None
    se: Number = None
    se_robust: Number = None
    lower: Number = None
    upper: Number = None
    p_value: Number = None
    extrapolated: bool = False
    rests_on: str = ""
    """Parameters that have no finite estimate, for which the interval and p are withheld."""

    @property
    def excludes_zero(self) -> bool:
        return (self.lower or 0) > 0 or (self.upper or 0) < 0

    def name(self, estimand: str) -> str:
        """As it stands among the parameters, such as `deaths[difference, active, at 5]`."""
        category = f"{self.category} or higher" * bool(self.category)
        time = "" if self.time is None else f"at {self.time:g}"
        return f"{estimand}[{', '.join(filter(None, (self.quantity, self.level, category, time)))}]"


class EstimandResult(Record):
    name: str
    kind: Literal["mean", "risk", "rmst", "contrast"]
    of: str = ""
    """Its endpoint or event."""
    response: str = ""
    """Of a mean: the left side of the endpoint's formula."""
    is_chance: bool = False
    is_count: bool = False
    """A `risk` of a recurrent event, which is its mean count."""
    treatment: str = ""
    reference: str = ""
    among: Literal["everyone", "event_free"] = "everyone"
    since: float = 0.0
    subjects: int = 0
    """Those over whose covariates it is averaged."""
    zero_by_design: bool = False
    """The treatment is in none of the formulas behind it."""
    held: bool = False
    """`fixed` holds the leading row, or every parameter through which the treatment acts."""
    scale: Scale = "same"
    """Under an alternative: how the leading row's scale stands to the primary model's."""
    not_comparable: str | None = None
    """Under an alternative: why it is another quantity than the primary model's."""
    weights: dict[str, float] = Field(default_factory=dict)
    failure: str | None = None
    """Why it has no rows."""
    rows: tuple[EstimandRow, ...] = ()
    lead: int = 0
    """The row that stands for it: the first arm's difference at the last time."""

    @property
    def leading(self) -> EstimandRow | None:
        return self.rows[self.lead] if self.rows else None

    @property
    def comparisons(self) -> list[EstimandRow]:
        """The leading row, and the same row of each further arm."""
        keys = [(row.time, row.category, row.quantity) for row in self.rows]
        return [row for row, key in zip(self.rows, keys, strict=True) if key == keys[self.lead]]

    def difference(self, level: str, time: float | None, category: str) -> EstimandRow:
        wanted = EstimandRow(time=time, level=level, category=category, quantity="difference")
        return next(row for row in self.rows if row.name("") == wanted.name(""))


class ReplicatedEstimate(Record):
    """How one estimate behaves over studies that were simulated from the fit and refitted."""

    name: str
    estimand: str = ""
    """Empty for a parameter."""
    truth: Number
    bias: Number
    bias_error: Number
    """Its Monte Carlo standard error."""
    sd: Number
    median_se: Number
    coverage: Number
    replicates: int

    @property
    def is_biased(self) -> bool:
        """By more than a tenth of its SD, and than three Monte Carlo errors."""
        return abs(self.bias or 0) > max(0.1 * (self.sd or 0), 3 * (self.bias_error or 0))

    @property
    def is_unbiased(self) -> bool:
        """Within a tenth of its SD, with two Monte Carlo errors to spare."""
        return abs(self.bias or 0) + 2 * (self.bias_error or 0) <= 0.1 * (self.sd or 0)

    @property
    def undercovers(self) -> bool:
        return bool((self.coverage or 0) < 0.95 - 3 * (0.95 * 0.05 / self.replicates) ** 0.5)


class Overturning(Record):
    """The fewest units found whose removal carries the primary interval across zero."""

    unit: str
    units: int
    searched: int
    """The most units that the search removed, or would have."""
    failure: str | None = None
    removed: tuple[str, ...] = ()
    """Empty where no such set was found."""
    after: EstimandRow | None = None
    """Refitted without them."""
    one_step: int | None = None
    """The count that one-step shifts alone give. None is more than `searched`."""
    right_model: tuple[int | None, ...] = ()
    """The 5%, 50% and 95% points of that count, in studies simulated from the fit."""


class TippingRow(Record):
    shift: float
    estimate: Number
    lower: Number
    upper: Number


class TippingResult(Record):
    name: str
    estimand: str
    level: str
    compared: str
    time: float | None
    category: str = ""
    on: Shifted
    """What is shifted. For a hazard the shift is a factor, and 1 is no change."""
    leavers: int
    subjects: int
    """Of that arm."""
    window: float | None = None
    failure: str | None = None
    rows: tuple[TippingRow, ...] = ()
    tipping_point: TippingRow | None = None
    """The nearest. None where no shift among the rows carries the interval across zero."""
    opposite_point: TippingRow | None = None
    """Where the interval holds zero: the nearest for shifts of the other sign."""

    @property
    def points(self) -> list[TippingRow]:
        found = filter(None, (self.tipping_point, self.opposite_point))
        return sorted(found, key=lambda row: row.shift)

"""The kinds of repair. Each file yields its edits, and need not know what a spec refuses."""

from collections.abc import Callable, Iterator

from jmreport.repairs.edits import Edit, Repairable
from jmreport.repairs.menu import (
    association,
    baseline,
    changing_effect,
    covariate,
    dependence,
    heavy_tails,
    interaction,
    limit,
    overdispersion,
    random_slope,
    serial_correlation,
    spread,
    time_trend,
    transformation,
    zero_inflation,
)

MENU: dict[str, Callable[[Repairable], Iterator[Edit]]] = {
    "time_trend": time_trend.edits,
    "covariate": covariate.edits,
    "interaction": interaction.edits,
    "random_slope": random_slope.edits,
    "serial_correlation": serial_correlation.edits,
    "spread": spread.edits,
    "heavy_tails": heavy_tails.edits,
    "transformation": transformation.edits,
    "overdispersion": overdispersion.edits,
    "zero_inflation": zero_inflation.edits,
    "limit": limit.edits,
    "dependence": dependence.edits,
    "baseline": baseline.edits,
    "association": association.edits,
    "changing_effect": changing_effect.edits,
}

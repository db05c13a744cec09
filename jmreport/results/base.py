"""What all results share: they are frozen, and a number that does not exist is None."""

import math
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict


def _finite(value: Any) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


Number = Annotated[float | None, BeforeValidator(_finite)]
Numbers = Annotated[tuple[Number, ...], BeforeValidator(tuple)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

"""Settings of the posterior, and of estimates and draws that were made elsewhere."""

import math
import re
from typing import Annotated, Any, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from jmreport.errors import RefusalError, quoted
from jmreport.spec import limits
from jmreport.spec.fields import Keyed, Section, Text, choose, parsed_by
from jmreport.spec.sources import DataFile
from jmreport.spec.syntax.levels import PLAIN_NUMBER

PRIOR_ARGUMENTS = {
    "normal": ("mean", "sd"),
    "lognormal": ("meanlog", "sdlog"),
    "loglog_normal": ("mean", "sd"),
    "half_normal": ("scale",),
    "lkj": ("shape",),
}
"""The last argument of each is positive."""
_SAMPLER_KEYS = ("chains", "draws", "priors")


def parse_prior(text: str) -> tuple[str, tuple[float, ...]]:
    """The distribution's name and its arguments."""
    call = re.fullmatch(r"([\w.-]+)\s*\(([^()]*)\)", text.strip())
    if call is None:
        remedy = "Write it as in normal(0, 2.5), and in quotes if it stands between { and }."
        raise RefusalError(f"{quoted(text)} cannot be read as a prior.", remedy)
    name = choose(call[1], "prior", PRIOR_ARGUMENTS)
    wanted, given = PRIOR_ARGUMENTS[name], [part.strip() for part in call[2].split(",")]
    if len(given) != len(wanted) or not all(map(_is_finite_number, given)):
        count = "one finite number" if len(wanted) == 1 else "two finite numbers"
        remedy = f"Write {name}({', '.join(wanted)}) with plain numbers, and without their names."
        raise RefusalError(f"{name}() takes {count}, but found {quoted(call[2])}.", remedy)
    if float(given[-1]) <= 0:
        cause = f"The {wanted[-1]} of {quoted(text)} is not positive."
        raise RefusalError(cause, "Give a value above 0.")
    return name, tuple(map(float, given))


def _is_finite_number(text: str) -> bool:
    return bool(PLAIN_NUMBER.fullmatch(text)) and math.isfinite(float(text))


class PosteriorSettings(Section):
    chains: int = Field(default=4, ge=1, le=limits.CHAINS)
    draws: int = Field(default=1000, ge=10, le=limits.DRAWS_A_CHAIN)
    priors: Keyed[Text, Annotated[Text, parsed_by(parse_prior)]] = Field(default_factory=dict)
    file: DataFile | None = None
    """Draws made elsewhere. The other keys then mean nothing."""

    @model_validator(mode="after")
    def _can_be_honoured(self) -> Self:
        for key in _SAMPLER_KEYS:
            if self.file is not None and key in self.model_fields_set:
                cause = f"The draws in `file` were made elsewhere, so `{key}` cannot apply to them."
                raise RefusalError(cause, f"Remove `{key}`, or remove `file` to sample here.")
        if (total := self.chains * self.draws) > limits.DRAWS:
            cause = f"The chains hold {total:,} draws in all, over the limit of {limits.DRAWS:,}."
            raise RefusalError(cause, "Use fewer `chains` or `draws`.")
        return self

    @model_serializer(mode="wrap")
    def _keys_that_apply(self, serialize: SerializerFunctionWrapHandler) -> Any:
        unused = _SAMPLER_KEYS if self.file is not None else ()
        return {key: value for key, value in serialize(self).items() if key not in unused}


class EstimatesSettings(Section):
    file: DataFile

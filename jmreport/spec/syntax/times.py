"""The syntax of a time: a column's name, however odd, or else an expression.

Only a file's header can tell which, since a column may be called `days/week`.
"""

import re
from typing import Annotated

from pydantic import AfterValidator

from jmreport.errors import RefusalError
from jmreport.spec.fields import Text
from jmreport.spec.syntax.expression import names_in, parse_condition

TIME = "time"
"""What formulas call a time that is no column of the file."""

TimeText = Annotated[Text, AfterValidator(lambda text: re.sub(r"^`([^`]+)`$", r"\1", text))]


def names_as_expression(text: str) -> tuple[str, ...]:
    """None if it cannot be read as one."""
    try:
        return names_in(parse_condition(text))
    except RefusalError:
        return ()

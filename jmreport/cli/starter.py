"""A commented first spec. What cannot be told from the data is left for its author to fill in."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from jmreport.cli.printing import printable
from jmreport.data.survey import FOLLOW_UP, LEVELS_SHOWN, STATUSES, TIMES, Survey, survey
from jmreport.errors import InputError, Problem, Problems, listed
from jmreport.model.families import FAMILIES

OTHERS_SHOWN, COLUMNS_SHOWN = 5, 100
_RESERVED = ("and", "or", "not", "in", "true", "false")
_WITHOUT_DATA = """\
data:
  # Name your own files here, or give them to `jmreport init`.
  subjects: {file: subjects.csv, id: id}          # one row a subject
  visits: {file: visits.csv, id: id, time: time}  # one row a subject and time

endpoints:
  outcome:
    family: gaussian
    formula: outcome ~ time
    random: ~ 1
"""
_CHECKS = """\
# Each check has a name of your choice, and is judged against data simulated from the fit.
residuals:
  population: {target: population, replicates: 200}

# Which subjects move the estimates most.
# deletions:
#   subjects: {kind: full}
"""


def write_starter(files: Sequence[Path], out: Path) -> None:
    problems, surveys = Problems(), []
    for path in dict.fromkeys(files):
        with problems.gathering():
            surveys.append(survey(path))
    problems.raise_any()
    text = "\n".join(_Starter(surveys, out.resolve().parent).lines()) + "\n"
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        cause = f"The spec cannot be written: {error.strerror}."
        raise InputError([Problem(str(out), cause, "Name a new file with `--out`.")]) from None


@dataclass(frozen=True)
class _Starter:
    surveys: list[Survey]
    home: Path

    def lines(self) -> Iterator[str]:
        yield "# A starter spec. Its model is a guess from the data, so read every line."
        yield "jmreport: 1\n\nstudy:"
        yield "  id: my-study  # names the output folder"
        yield '  title: My study\n  version: "0.1"\n\nseeds:'
        yield f"  master: {date.today():%Y%m%d}  # any whole number; fix it before the first run\n"
        if not self.surveys:
            yield from (_WITHOUT_DATA, _CHECKS)
            return
        parts = [part for each in self.surveys for part in each.by_parameter()]
        events = [part for part in parts if part.named(["cnsr"])]
        subjects = next((p for p in parts if not p.is_repeated and p.parameter is None), None)
        repeated = [part for part in parts if part.is_repeated and part not in events]
        if subjects and not events and _outcome(subjects):
            events = [subjects]
        events = events or [part for part in parts if _outcome(part)]
        yield "data:\n  # time_unit: days  # one unit and origin for visits and follow-up"
        if subjects or events:
            yield f"  subjects: {self._source(subjects or events[0])}"
        yield "  # A visit after the end of follow-up is an error, or under `drop` an exclusion."
        yield "  visits_after_follow_up: error\n"
        endpoints = list(
            self._endpoints(repeated or ([subjects] if subjects and not events else []))
        )
        if endpoints:
            yield f"# Families: {', '.join(FAMILIES)}."
            yield from ("endpoints:", *endpoints[0])
            yield from (
                f"  # {line[2:]}" for other in endpoints[1 : OTHERS_SHOWN + 1] for line in other
            )
            yield ""
        if events:
            yield from self._survival(events[0], endpoints[0][0].strip(" :") if endpoints else None)
        yield from [_CHECKS] * bool(endpoints)
        for each in self.surveys:
            yield _comment(f"Columns of {each.path.name}, with {len(each.rows):,} rows:")
            for name in list(filter(None, each.table.columns))[:COLUMNS_SHOWN]:
                yield _comment(f"  {name}: {each.description(name)}")

    def _source(self, part: Survey, time: str | None = None) -> str:
        file = Path(os.path.relpath(part.path.resolve(), self.home)).as_posix()
        keys = {"file": file, "id": part.id, "time": time, "where": _condition(part)}
        return "{" + ", ".join(f"{k}: {_scalar(v)}" for k, v in keys.items() if v) + "}"

    def _endpoints(self, parts: list[Survey]) -> Iterator[list[str]]:
        for part in parts:
            time = _time(part)
            for response in _responses(part, time):
                formula = f"{_name(response)} ~ {_name(time) if time else 1}"
                once = "  # add `time:` with the column of each visit's time" * part.is_repeated
                yield [
                    f"  {_label(part.parameter or response)}:",
                    f"    data: {self._source(part, time)}{'' if time else once}",
                    f"    family: {part.family(response)}  {_comment(part.description(response))}",
                    f"    formula: {_scalar(formula)}  # add the treatment and other covariates",
                    *["    random: ~ 1  # an intercept for each subject"] * part.is_repeated,
                ]

    def _survival(self, part: Survey, endpoint: str | None) -> Iterator[str]:
        time, status = _outcome(part) or ("", str(part.named(["cnsr"])))
        levels, censored, observed = part.levels(status), [], []
        if status.casefold() == "cnsr":
            # ADaM's convention. No other column's name tells which value is the event.
            censored, observed = [v for v in levels if v != "0"], ["0"]
        else:
            yield _comment(f"TO FILL IN: {status} holds {listed(levels)}.")
            yield "# List each under `censored` or an event's `status`, or remove this section."
        yield "survival:"
        yield f"  data: {self._source(part, _time(part))}"
        yield f"  time: {_scalar(time)}  # the end of follow-up"
        entry = part.named(["entry"])
        key = f"entry: {entry}" if entry else "# entry: COLUMN"
        yield f"  {key}  # its start, if subjects enter late"
        yield f"  status: {_scalar(status)}"
        yield f"  censored: [{', '.join(map(_scalar, censored))}]"
        yield f"  events:\n    {_label(part.parameter or 'event')}_risk:"
        yield f"      status: [{', '.join(observed)}]"
        yield "      formula: ~ 1  # add the treatment and other baseline covariates"
        yield "      baseline: weibull"
        if endpoint is not None:
            yield f"      association: {{{endpoint}: [value]}}"
        yield ""


def _time(part: Survey) -> str | None:
    if not part.is_repeated:
        return None
    return next(
        (n for n in part.names(TIMES) if part.is_numeric(n) and part.varies_within_subjects(n)),
        None,
    )


def _outcome(part: Survey) -> tuple[str, str] | None:
    """The columns of follow-up time and status, each with one value a subject."""
    statuses = (n for n in part.names(STATUSES) if len(part.levels(n)) <= LEVELS_SHOWN)
    for status in (n for n in statuses if not part.varies_within_subjects(n)):
        for time in part.names(FOLLOW_UP):
            if time != status and part.is_numeric(time) and not part.varies_within_subjects(time):
                return time, status
    return None


def _responses(part: Survey, time: str | None) -> list[str]:
    names = part.names(["aval" if part.parameter is not None else ".+"])
    clocks = {time, *part.names(TIMES)}
    numeric = [name for name in names if name not in clocks and part.is_numeric(name)]
    return [name for name in numeric if not part.is_repeated or part.varies_within_subjects(name)]


def _condition(part: Survey) -> str | None:
    """In ADaM: one parameter's analysis records, without imputed ones."""
    if part.parameter is None:
        return None
    terms = [f"{part.named(['paramcd'])} == {part.parameter!r}"]
    terms += [f"{name} == 'Y'" for name in part.names(["anl01fl"]) if "Y" in part.levels(name)]
    terms += [f"missing({name})" for name in part.names(["dtype"]) if part.levels(name)]
    return " and ".join(terms)


def _scalar(text: str) -> str:
    plain = re.fullmatch(r"[\w./][\w./ ~=()'-]*(?<! )", text) and text != "null"
    return text if plain else json.dumps(text, ensure_ascii=not text.isprintable())


def _name(column: str) -> str:
    plain = re.fullmatch(r"[^\W\d][\w.]*", column) and column.lower() not in _RESERVED
    return column if plain else f"`{column}`"


def _label(text: str) -> str:
    return (
        re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")[:40].lstrip("0123456789_") or "outcome"
    )


def _comment(text: str) -> str:
    return "# " + printable(text[:150])

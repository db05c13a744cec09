"""A commented first spec. What cannot be told from the data is left for its author to fill in."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from jmreport.cli.printing import printable
from jmreport.data.guessing.column_guessing import Survey, survey
from jmreport.data.guessing.outcome_guessing import (
    Measurement,
    follow_up_condition,
    has_stray_visits,
    in_formula,
    is_found_at_visits,
    measurements,
    occurrence_time,
    outcome,
    statuses,
    time_at_risk,
    visit_time,
)
from jmreport.errors import Problems, listed
from jmreport.model.families import FAMILIES
from jmreport.spec.text_files import write_new

OTHERS_SHOWN, COLUMNS_SHOWN = 5, 100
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
  sequential: {target: sequential, replicates: 200}

# Which subjects move the estimates most.
# deletions:
#   subjects: {kind: full}
"""


def write_starter(files: Sequence[Path], out: Path, encoding: str | None = None) -> None:
    problems, surveys = Problems(), []
    for path in dict.fromkeys(files):
        with problems.gathering():
            surveys.append(survey(path, out.resolve().parent, encoding))
    problems.raise_any()
    write_new(out, ("\n".join(_Starter(surveys).lines()) + "\n").encode())


@dataclass(frozen=True)
class _Starter:
    surveys: list[Survey]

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
        if subjects and not events and outcome(subjects):
            events = [subjects]
        events = events or [part for part in parts if outcome(part)]
        measured = [(part, each) for part in repeated for each in measurements(part)]
        followed = time_at_risk(subjects) if subjects and not events else None
        recurring = [part for part in repeated if (events or followed) and occurrence_time(part)]
        if subjects and not measured:
            once = measurements(subjects)
            measured = [(subjects, each) for each in once if each.time or not (events or recurring)]
        yield "data:\n  # time_unit: days  # one unit and origin for visits and follow-up"
        if table := subjects or next((part for part in events[:1] if not part.is_repeated), None):
            yield f"  subjects: {self._source(table, where=follow_up_condition(table))}"
        yield "  # A visit after the end of follow-up is an error, or under `drop` an exclusion."
        # ADaM's days share one origin, and its visits go on after an event that is not death.
        drops = any(
            event.parameter is not None or has_stray_visits(part, event)
            for event in events[:1]
            for part, _ in measured[:1]
        )
        yield f"  visits_after_follow_up: {'drop' if drops else 'error'}\n"
        endpoints = [self._endpoint(*each) for each in measured[: OTHERS_SHOWN + 1]]
        if endpoints:
            yield f"# Families: {', '.join(FAMILIES)}."
            yield from ("endpoints:", *endpoints[0])
            yield from (f"  # {line[2:]}" for other in endpoints[1:] for line in other)
            yield ""
        if events:
            endpoint = endpoints[0][0].strip(" :") if endpoints else None
            yield from self._survival(events[0], endpoint, measured[0][0] if measured else None)
        elif recurring:
            yield f"survival:\n  time: {_scalar(str(followed))}  # the end of follow-up\n"
        if recurring:
            yield from self._recurrent(recurring)
        if not endpoints and not events and not recurring:
            yield "# TO FILL IN: no column looks like a response, or a follow-up time and a status."
            yield "# Add `endpoints`, `survival` or both.\n"
        yield from [_CHECKS] * bool(endpoints)
        for each in self.surveys:
            yield _comment(f"Columns of {Path(each.file).name}, with {len(each.rows):,} rows:")
            for name in list(filter(None, each.table.columns))[:COLUMNS_SHOWN]:
                yield _comment(f"  {name}: {each.description(name)}")

    def _source(self, part: Survey, **keys: object) -> str:
        return _mapping({"file": part.file, "id": part.id, **keys, "encoding": part.encoding})

    def _endpoint(self, part: Survey, found: Measurement) -> list[str]:
        formula = f"{in_formula(found.response)} ~ {in_formula(found.time) if found.time else 1}"
        untimed = "  # add `time:` with the column of each visit's time" * part.is_repeated
        return [
            f"  {_label(found.label)}:",
            f"    data: {self._source(part, **found.source)}{'' if found.time else untimed}",
            f"    family: {part.family(found.column)}  {_comment(part.description(found.column))}",
            f"    formula: {_scalar(formula)}  # add the treatment and other covariates",
            *["    random: ~ 1  # an intercept for each subject"] * bool(found.time or untimed),
        ]

    def _survival(self, part: Survey, endpoint: str | None, visits: Survey | None) -> Iterator[str]:
        time, status = outcome(part) or ("", str(part.named(["cnsr"])))
        censored, observed = statuses(part, status) or ([], [])
        if not observed:
            yield _comment(f"TO FILL IN: {status} holds {listed(part.levels(status))}.")
            yield "# List each under `censored` or an event's `status`, or remove this section."
        yield "survival:"
        source = self._source(part, time=visit_time(part), where=follow_up_condition(part))
        yield f"  data: {source}"
        yield f"  time: {_scalar(time)}  # the end of follow-up"
        entry = part.named(["entry"])
        key = f"entry: {entry}" if entry else "# entry: COLUMN"
        yield f"  {key}  # its start, if subjects enter late"
        yield f"  status: {_scalar(status)}"
        yield f"  censored: [{', '.join(map(_scalar, censored))}]"
        yield f"  events:\n    {_label(part.parameter or 'event')}_risk:"
        yield f"      status: [{', '.join(observed)}]"
        if visits is not None and is_found_at_visits(visits, part, observed):
            yield "      # TO FILL IN: its times fall on scheduled visits, so it needs `after`."
        yield "      # after: COLUMN  # if found at visits, the last time free of it; or `exact`"
        yield "      formula: ~ 1  # add the treatment and other baseline covariates"
        yield "      baseline: weibull"
        if endpoint is not None:
            yield f"      association: {{{endpoint}: [value]}}"
        yield ""

    def _recurrent(self, parts: list[Survey]) -> Iterator[str]:
        yield "# Rows with a time and no measurement are taken as the occurrences of an event."
        yield "recurrent:"
        for k, part in enumerate(parts, 1):
            yield f"  {_label(Path(part.file).stem)}_rate{k if len(parts) > 1 else ''}:"
            yield f"    data: {self._source(part, time=occurrence_time(part))}"
            yield "    formula: ~ 1  # add the treatment and other baseline covariates"
            yield "    timescale: total  # or `gap`, if its clock starts again at each occurrence"
        yield ""


def _mapping(keys: Mapping[str, object]) -> str:
    def written(value: object) -> str:
        if isinstance(value, Mapping):
            return _mapping(value)
        return _scalar(str(value).removesuffix(".0") if isinstance(value, float) else str(value))

    given = ((key, value) for key, value in keys.items() if value not in (None, ""))
    return "{" + ", ".join(f"{_scalar(key)}: {written(value)}" for key, value in given) + "}"


def _scalar(text: str) -> str:
    plain = re.fullmatch(r"[\w./][\w./ ~=()'-]*(?<! )", text) and text != "null"
    return text if plain else json.dumps(text, ensure_ascii=not text.isprintable())


def _label(text: str) -> str:
    return (
        re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")[:40].lstrip("0123456789_") or "outcome"
    )


def _comment(text: str) -> str:
    return "# " + printable(text[:150])

"""The numbers of the pictures of the data and of the visual predictive checks, as rows."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from jmreport.results.visual.checks import VisualChecks
from jmreport.results.visual.courses import EndpointCourses, EventCourses
from jmreport.results.visual.description import Description

Rows = Iterator[dict[str, Any]]


def visual_rows(description: Description | None, visual: VisualChecks | None) -> dict[str, Rows]:
    """By the name of their file."""
    data, checks = description or Description(), visual or VisualChecks()
    return {
        "characteristics": _characteristics(data),
        "trajectories": _paths(data),
        "observed_courses": _courses((*data.trajectories, *data.events)),
        "at_risk": _at_risk(data),
        "visual_checks": _courses((*checks.endpoints, *checks.events)),
        "fitted": _fitted(checks),
        "shrinkage": _shrinkage(checks),
    }


def _beside(labels: dict[str, Any], **columns: Sequence[Any]) -> Rows:
    """A short column is filled up with blanks."""
    for values in zip_longest(*columns.values()):
        yield labels | dict(zip(columns, values, strict=True))


def _characteristics(data: Description) -> Rows:
    for row in data.characteristics:
        labels = row.model_dump(include={"kind", "name", "level", "summary"})
        arms = (f"{data.treatment}={arm.label}" if arm.label else "others" for arm in data.arms)
        for arm, cell in (*zip(arms, row.by_arm, strict=False), ("all", row.overall)):
            quartiles = dict(zip_longest(("q1", "median", "q3"), cell.quartiles))
            yield labels | {"arm": arm, "subjects": cell.count, "share": cell.share} | quartiles


def _paths(data: Description) -> Rows:
    for record in data.trajectories:
        for line, path in enumerate(record.paths, 1):
            labels = {"endpoint": record.endpoint, "arm": path.arm, "line": line}
            yield from _beside(labels, time=path.times, value=path.values)


def _courses(records: Sequence[EndpointCourses | EventCourses]) -> Rows:
    for record in records:
        name = record.event if isinstance(record, EventCourses) else record.endpoint
        for course in record.courses:
            for series in course.series:
                labels = {"part": name, "arm": course.arm, "summary": series.kind, "of": series.of}
                bands = ("lower", "median", "upper") if series.lower else ()
                yield from _beside(
                    labels,
                    time=course.times,
                    until=course.cuts,
                    subjects=course.subjects,
                    **{column: getattr(series, column) for column in ("observed", *bands)},
                )


def _at_risk(data: Description) -> Rows:
    for record in data.events[:1]:
        for row in record.at_risk:
            yield from _beside({"arm": row.arm}, time=record.risk_times, subjects=row.subjects)


def _fitted(checks: VisualChecks) -> Rows:
    for each in checks.agreements:
        labels = {"endpoint": each.endpoint, "given": each.given}
        single, group = labels | {"point": "measurement"}, labels | {"point": "group"}
        yield from _beside(single, fitted=each.fitted, observed=each.observed)
        yield from _beside(group, fitted=each.group_fitted, observed=each.group_observed)


def _shrinkage(checks: VisualChecks) -> Rows:
    for each in checks.effects:
        labels = each.model_dump(include={"part", "term", "sd", "sd_of_means", "shrinkage"})
        bins = {"lower": each.edges[:-1] or [None], "upper": each.edges[1:]}
        yield from _beside(labels, **bins, subjects=each.subjects, expected=each.expected)

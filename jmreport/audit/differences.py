"""What changed from one run to another."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from jmreport.audit.comparison import csv_rows
from jmreport.audit.responses import on_one_scale, why_other_responses
from jmreport.data.storage.stored import DataIndex
from jmreport.errors import Altered
from jmreport.results import Results
from jmreport.results.answer.estimands import EstimandResult
from jmreport.results.changes import Change, NumberChange, changes_between, leaves
from jmreport.results.folder import (
    DATA_INDEX,
    FINDINGS,
    PROVENANCE,
    REPORTS,
    RESOLVED_SPEC,
    RESULTS,
    RunFolder,
)
from jmreport.results.provenance import Provenance
from jmreport.spec import Spec, load_spec

Estimates = Mapping[str, tuple[float | None, float | None]]
"""By name, each with its standard error."""


@dataclass(frozen=True)
class EstimateChange(NumberChange):
    shift: float | None = None
    """In the first run's standard errors."""

    def __str__(self) -> str:
        return super().__str__() + ("" if self.shift is None else f" ({self.shift:+.2g} SE)")


@dataclass(frozen=True)
class Diff:
    spec: tuple[Change, ...]
    """With defaults filled in, so layout and comments do not count."""
    data: tuple[Change, ...]
    software: tuple[Change, ...]
    estimates: tuple[Change, ...]
    verdicts: tuple[Change, ...]
    files: tuple[str, ...]
    """The results, tables and replicates that differ in any way."""
    estimands: tuple[Change, ...] = ()
    not_compared: str | None = None
    """Why `estimates` is empty, where the two fits are of different responses."""

    @property
    def sections(self) -> dict[str, tuple[Change, ...]]:
        names = ("spec", "data", "software", "estimates", "estimands", "verdicts")
        return {n: getattr(self, n) for n in names if n != "estimands" or self.estimands}


@dataclass(frozen=True)
class _Side:
    folder: RunFolder
    hashes: dict[str, str]
    provenance: Provenance
    results: Results
    resolved: Spec
    """Loaded, so that a key which one release lacked has its default on both sides."""

    @staticmethod
    def of(path: Path | str) -> _Side:
        folder = RunFolder(Path(path))
        try:
            files = folder.verified(except_for=REPORTS.values()).files
        except Altered as error:
            raise Altered([f"{path}/{name}" for name in error.names]) from None
        provenance, results = folder.load(PROVENANCE, Provenance), folder.load(RESULTS, Results)
        return _Side(folder, files, provenance, results, load_spec(folder.file(RESOLVED_SPEC)).spec)

    def spec(self) -> dict[str, object]:
        values = self.resolved.model_dump(mode="json", exclude_none=True)
        commit = self.provenance.git_commit
        origin = commit and commit + " with changes" * bool(self.provenance.git_dirty)
        # Only an alternative has nulls, and there they remove a key.
        pairs = ((place, "null" if value is None else value) for place, value in leaves(values))
        given = {place: value for place, value in pairs if value not in ([], {})}
        return given | {"(git commit)": origin}

    def data(self) -> Iterator[tuple[str, object]]:
        for name, table in self.folder.load(DATA_INDEX, DataIndex).tables.items():
            yield f"{name}: SHA-256 of the original", table.sha256
            yield f"{name}: rows in the original", table.rows
            yield f"{name}: columns used", ", ".join(sorted(self.header(name)))
        data = self.results.data
        yield "subjects", data.subjects
        yield from ((f"measurements of {e.name}", e.measurements) for e in data.endpoints)
        for e in data.endpoints:
            if e.limits:
                yield f"values of {e.name} censored below", e.limits.censored_below
                yield f"values of {e.name} censored above", e.limits.censored_above
        yield from ((f"events of {e.name}", e.events) for e in data.events)
        for event in data.events:
            if event.intervals:
                yield f"events of {event.name} within intervals", event.intervals.events
        yield from ((f"occurrences of {e.name}", e.events) for e in data.recurrent)
        yield from ((f"excluded, {e.reason}", e.rows) for e in data.exclusions)

    def header(self, name: str) -> list[str]:
        return next(csv_rows(self.folder.file(f"data/{name}")), [])

    def rows(self, name: str, columns: list[str]) -> Counter[tuple[str | None, ...]]:
        rows = csv_rows(self.folder.file(f"data/{name}"))
        header = next(rows, [])
        return Counter(tuple(map(dict(zip(header, r, strict=False)).get, columns)) for r in rows)

    def verdicts(self) -> Iterator[tuple[str, object]]:
        results = self.results
        yield "fit", results.fit.failure or "converged"
        if (posterior := results.posterior) is not None:
            yield "posterior", posterior.failure or ("mixed" if posterior.mixed else "not mixed")
        for model in results.alternatives[1:]:
            yield f"alternatives.{model.name}", model.failure or "converged"
        for estimand in results.estimands:
            yield f"estimands.{estimand.name}", estimand.failure or "done"
        for check in results.checks:
            for each in check.statistics:
                name = " ".join(filter(None, (check.id, each.label.name, each.label.group)))
                reason = f" ({each.reason})" * bool(each.reason)
                yield name, each.verdict + reason + ", in doubt" * check.in_doubt
        for deletion in results.deletions:
            shortfall = _counted("failed refits", len(deletion.failed_refits))
            yield deletion.id, deletion.failure or f"done{shortfall}"
        for prediction in results.predictions:
            doubts = sum(bool(doubt) for at in prediction.landmarks for doubt in at.doubts)
            yield prediction.id, prediction.failure or f"done{_counted('inconclusive', doubts)}"


def _counted(what: str, count: int) -> str:
    return f" ({what}: {count:,})" if count else ""


def diff(first: Path | str, second: Path | str) -> Diff:
    """Compare two finished runs. Raises Altered if either no longer matches its hashes."""
    old, new = _Side.of(first), _Side.of(second)
    reason = why_other_responses(old.resolved, new.resolved)
    return Diff(
        spec=changes_between(old.spec(), new.spec()),
        data=(*changes_between(dict(old.data()), dict(new.data())), *_unshared_rows(old, new)),
        software=changes_between(old.provenance.parts(), new.provenance.parts()),
        estimates=() if reason else tuple(_estimates(old.results, new.results)),
        estimands=tuple(_estimands(old, new, reason is None)),
        not_compared=reason,
        verdicts=changes_between(dict(old.verdicts()), dict(new.verdicts())),
        files=tuple(
            c.what for c in changes_between(old.hashes, new.hashes) if c.what.startswith(FINDINGS)
        ),
    )


def _unshared_rows(old: _Side, new: _Side) -> Iterator[Change]:
    """In the columns that both used, and in any order of rows."""
    for file in sorted(old.hashes.keys() & new.hashes.keys()):
        if file.startswith("data/") and old.hashes[file] != new.hashes[file]:
            name = file.removeprefix("data/")
            columns = sorted(set(old.header(name)) & set(new.header(name)))
            before, after = old.rows(name, columns), new.rows(name, columns)
            if before != after:
                counts = (before - after).total(), (after - before).total()
                yield Change(f"{name}: used rows that the other run lacks", *counts)


def _estimates(old: Results, new: Results) -> Iterator[Change]:
    fits = old.fit, new.fit
    yield from _rounded(*({"log-likelihood": fit.log_likelihood} for fit in fits))
    yield from _shifts(*({e.parameter: (e.estimate, e.se) for e in f.estimates} for f in fits))


def _estimands(old: _Side, new: _Side, same_responses: bool) -> Iterator[Change]:
    """A risk means the same under any response. A mean or a contrast may be on another scale."""
    before, after = ({each.name: each for each in side.results.estimands} for side in (old, new))
    apart = set()
    for name in before if not same_responses else ():
        if name in after and not on_one_scale(
            old.resolved, new.resolved, before[name], after[name]
        ):
            apart.add(name)
    references = [
        {name: _reference(side[name]) for name in before if name in after and name not in apart}
        for side in (before, after)
    ]
    moved = [c for c in changes_between(*references) if c.before and c.after]
    for change in moved:
        what = f"{change.what}: no difference or ratio is compared, as the reference changed"
        yield Change(what, change.before, change.after)
    unpaired = apart | {change.what for change in moved}
    yield from _shifts(
        *(
            {
                row.name(name): (row.estimate, row.se)
                for name, estimand in side.items()
                for row in estimand.rows
                if name not in (apart if row.quantity == "value" else unpaired)
            }
            for side in (before, after)
        )
    )
    yield from _rounded(*(dict(_tipping(side.results, unpaired)) for side in (old, new)))


def _reference(estimand: EstimandResult) -> str:
    return f"{estimand.treatment.casefold()} = {estimand.reference}" * bool(estimand.treatment)


def _tipping(results: Results, unpaired: set[str]) -> Iterator[tuple[str, object]]:
    for each in results.tipping_points:
        if each.estimand not in unpaired:
            name, point = f"tipping point {each.name}", each.tipping_point
            yield name, each.failure or (point.shift if point else "none found")
            yield f"{name}, on the other side", each.opposite_point and each.opposite_point.shift
            yield f"leavers of {name}", each.leavers


def _shifts(old: Estimates, new: Estimates) -> Iterator[Change]:
    """The estimates that changed, and then the standard errors."""
    for change in changes_between(*({k: v[0] for k, v in side.items()} for side in (old, new))):
        shift = None
        match change.before, change.after, old.get(change.what):
            case float(before), float(after), (_, float(error)) if error:
                shift = (after - before) / error
        yield EstimateChange(change.what, change.before, change.after, shift)
    yield from _rounded(*({f"SE of {k}": v[1] for k, v in side.items()} for side in (old, new)))


def _rounded(old: Mapping[str, object], new: Mapping[str, object]) -> Iterator[Change]:
    return (NumberChange(c.what, c.before, c.after) for c in changes_between(old, new))

"""What `verify`, `replay` and `diff` print."""

from collections.abc import Iterator

from jmreport.audit.verification import Verification
from jmreport.errors import listed
lazy from jmreport.audit.comparison import ABSOLUTE, SAMPLED_FACTOR, Comparison
lazy from jmreport.audit.differences import Diff
lazy from jmreport.audit.replaying import Replay

# These load the engine, which a plain `verify` does not need.

ROWS_SHOWN, STATISTICS_SHOWN = 6, 20


def verification(found: Verification) -> Iterator[str]:
    for kind in ("changed", "missing", "added"):
        yield from (f"{kind.capitalize()}: {name}" for name in getattr(found, kind))
    if found.stopped_early:
        yield "  If the run was interrupted, finish it with `jmreport run --resume`."
    if not (found.changed or found.missing or found.added):
        yield f"All {found.files:,} files match their hashes."
    if found.reports_not_made:
        yield f"The run ended without {listed(found.reports_not_made)}. `jmreport render` adds it."
    if found.rerun is not None:
        yield from _comparison(found.rerun)
    if found.unchecked_reports:
        yield (
            f"Checked by hash only, under this software: {listed(found.unchecked_reports)}. "
            "`jmreport render` rebuilds them from the results."
        )
    yield "Verified." if found else "FAILED."


def replay(found: Replay) -> Iterator[str]:
    yield f"{found.check}, replicate {found.replicate}"
    yield "Seed: " + ", ".join(f"{name} {value}" for name, value in found.seed.items())
    for name, table in reversed(found.tables.items()):
        shown = table.head(STATISTICS_SHOWN if name == "statistics" else ROWS_SHOWN)
        part = f", of which the first {len(shown)}" * (len(shown) < len(table))
        yield f"{name.replace('_', '-').capitalize()} ({len(table):,}{part}):"
        text = shown.to_string(index=False, float_format="{:.12g}".format)
        yield from (f"  {line}" for line in text.splitlines() if len(shown))
    if found.failure is not None:
        yield f"This replicate has no statistics: {found.failure}."
    yield from _comparison(found.comparison)
    yield from (f"Written: {path}" for path in found.files)
    yield "The replay matches the stored replicate." if found else "FAILED."


def diff(found: Diff) -> Iterator[str]:
    for name, changes in found.sections.items():
        if name == "estimates" and found.not_compared:
            yield "Estimates: not compared, because the fits are of different responses."
            yield f"  {found.not_compared[0].upper()}{found.not_compared[1:]}."
            yield "  To put two models on one scale, list one under the other's `alternatives`."
            continue
        yield f"{name.capitalize()}:" + " no change" * (not changes)
        yield from (f"  {change}" for change in changes)
    yield f"Result files that differ: {listed(found.files) or 'none'}"


def _comparison(found: Comparison) -> Iterator[str]:

    if found.report_software:
        yield "The reports were made with other libraries or fonts (then -> now):"
        yield from (f"  {change}" for change in found.report_software)
    if found.software:
        yield "The software differs (then -> now):"
        yield from (f"  {change}" for change in found.software)
    within = f"to within {found.tolerance:g} relative or {ABSOLUTE:g} absolute"
    how = within if found.tolerance else "exactly"
    yield f"Recomputed and compared {found.values:,} values, {how}."
    if found.tolerance:
        yield f"The posterior and predictions get {SAMPLED_FACTOR} times the relative tolerance."
    if found.largest_accepted:
        yield f"The largest relative difference accepted is {found.largest_accepted:.1e}."
    if found.differing:
        yield "Differences (stored -> recomputed):"
        yield from (f"  {change}" for change in found.differences)
        yield from (f"{name}: {count:,} differ" for name, count in found.differing.items())

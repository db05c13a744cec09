"""What `run` and `improve` print of the estimands and the repairs."""

from collections.abc import Iterator

from jmreport.engine.answer.improving import Improvement, Step
from jmreport.results.answer.estimands import EstimandResult
from jmreport.results.answer.repairs import Repair, RepairsResult


def estimand_lines(estimand: EstimandResult) -> Iterator[str]:
    if estimand.leading is None:
        yield f"{estimand.name}: FAILED, {estimand.failure}."
    for row in estimand.comparisons:
        words = f"{row.name(estimand.name)}: {row.estimate:.4g}"
        if row.se and None not in (row.lower, row.upper):
            words += f" ({row.lower:.4g} to {row.upper:.4g})"
        if row.rests_on:
            words += f", with no interval: no finite estimate of {row.rests_on}"
        words += ", extrapolated" * row.extrapolated + ", by design" * estimand.zero_by_design
        yield words + ", held by design" * (estimand.held and row.p_value is None)


def tried(repairs: RepairsResult) -> Iterator[str]:
    if repairs.failure is not None:
        yield f"Repairs: FAILED, {repairs.failure}."
        return
    proposed = sum(each.proposed for each in repairs.tried)
    failed = sum(each.failure is not None for each in repairs.tried)
    yield f"Post hoc repairs: {len(repairs.tried)} tried, {proposed} proposed, {failed} failed."
    for repair in repairs.leaders:
        yield f"  {_named(repair)}: {_effects(repair, len(repairs.flags))}"
    if repairs.together and repairs.mended[1:]:
        yield f"  {len(repairs.mended)} together: {_effects(repairs.together, len(repairs.flags))}"


def _named(repair: Repair) -> str:
    return f"{repair.target}: {repair.does}"


def _effects(repair: Repair, flags: int) -> str:
    words = [f"gain {'about ' * repair.screened}{repair.gain:.1f}"]
    if repair.clears is not None:
        words.append(f"clears {len(repair.clears)} of {flags} flags")
    if (shift := repair.largest_shift) and shift.in_se is not None:
        words.append(f"moves {shift.name} by {shift.in_se:+.2f} SE")
        words += ["CHANGES THE CONCLUSION"] * bool(shift.changes_conclusion)
    elif shift:
        words.append(f"leaves {shift.name} no value to compare")
    return ", ".join(words)


def path(done: Improvement) -> Iterator[str]:
    for number, step in enumerate(done.steps):
        yield f"{number}. {_named(step.repair) if step.repair else 'the model as given'}"
        yield f"   BIC {step.bic:.1f}; {_flags(step)}"
        if estimand := step.estimand:
            scale = f", of {estimand.response}" * bool(estimand.response)
            yield from (f"   {line}{scale}" for line in estimand_lines(estimand))
        for repair, why in step.passed_over:
            yield f"   Passed over, {_named(repair)} (BIC {repair.bic_change:+.1f}): {why}."
    if done.unfinished:
        yield "Stopped at the limit of `--steps`. A further repair would help."
    else:
        yield "No repair is left that survives adjustment and that this spec allows."
    if done.steps[1:]:
        yield f"Written: {done.spec}"
        yield "Its model was chosen on these data, and does not replace the prespecified one."
    else:
        yield f"Written, with the model unchanged: {done.spec}"


def _flags(step: Step) -> str:
    count = step.flags
    if not (judged := count.statistics - count.inconclusive):
        return "no statistic was judged"
    words = f"{count.flagged} of {judged} statistics flagged"
    if count.out_of_reach:
        return f"{words}, with too few replicates to adjust"
    return f"{words}, {count.flagged_after_adjustment} after adjustment"

"""What the commands print."""

from collections.abc import Iterable, Iterator

from jmreport.audit.calibration import CalibrationRun
from jmreport.cli.answers import estimand_lines, tried
from jmreport.data.storage.records import rows_by_reason
from jmreport.engine import Plan, Run
from jmreport.engine.answer.alternatives import described
from jmreport.engine.workload import dear_parts
from jmreport.errors import listed
from jmreport.results import Results
from jmreport.results.answer.alternatives import ModelResult
from jmreport.results.checks import CheckResult, flags_in_order
from jmreport.results.fit import FitResult
from jmreport.results.influence import DeletionResult
from jmreport.results.posterior import PosteriorResult
from jmreport.results.predictions import PredictionResult
from jmreport.results.study import DataRecord, EventRecord

NAMED, LEVELS, HEAPS = 4, 30, 20


def planned(plan: Plan) -> Iterator[str]:
    spec = plan.spec_file.spec
    yield f"{spec.study.id} {spec.study.version}: the spec and its data are sound."
    yield from _data(plan.data)
    yield from _heaped_times(plan)
    for name, exclusions in plan.cohort.patient_exclusions.items():
        yield f"New patients of {name}: {len(plan.cohort.patients[name].subject_ids):,}"
        for reason, rows in rows_by_reason(exclusions):
            yield f"  {rows:,} excluded: {reason}"
    if plan.cohort.factor_levels:
        yield "Levels of text columns, with their subjects:"
    for name, levels in plan.cohort.factor_levels.items():
        yield f"  {name}: {listed((f'{level} ({n:,})' for level, n in levels.items()), LEVELS)}"
    yield from _planned_alternatives(plan)
    yield "Planned checks:"
    for check in (each.plan for each in plan.checks):
        post_hoc = "" if check.prespecified else ", post hoc"
        reference = f"{check.replicates:,} {check.reference} replicates"
        yield f"  {check.id}: {check.target}, {reference}{post_hoc}"
    for name, deletion in spec.deletions.items():
        yield f"  deletions.{name}: {deletion.kind}, by {deletion.unit}, refit {deletion.refit}"
    if spec.posterior is not None:
        own = f"{spec.posterior.chains} chains of {spec.posterior.draws:,} draws"
        yield f"  posterior: {spec.posterior.file or own}"
    for name, prediction in spec.predictions.items():
        landmarks = listed(f"{landmark:g}" for landmark in prediction.landmarks)
        window = f"window {prediction.window:g}"
        yield f"  predictions.{name}: {prediction.parameters}, at {landmarks}, {window}"


def _heaped_times(plan: Plan) -> Iterator[str]:
    """Without visits to match them with, these may as well be rounded times, so it only asks."""
    survival, follow_up = plan.spec_file.spec.survival, plan.cohort.dataset.follow_up
    if survival is None or follow_up is None:
        return
    for k, (name, event) in enumerate(survival.events.items()):
        times = follow_up.occurrences(k).time.tolist()
        if event.after is None and (distinct := len(set(times))) <= min(HEAPS, len(times) / 5):
            yield (
                f"  NOTE: the times of {name} take only {distinct} value{'s' * (distinct > 1)}. If "
                "it was found at visits, give its `after`."
            )


def _planned_alternatives(plan: Plan) -> Iterator[str]:
    if plan.alternatives:
        yield "Alternatives:"
    for name, own in plan.alternatives.items():
        model = described(name, own, plan)
        changes = (f"{change.key} = {change.after or 'none'}" for change in model.changes)
        yield f"  {name}: {listed(changes, NAMED) or 'no change'}"
        if own.cohort.exclusions != plan.cohort.exclusions:
            for reason, rows in rows_by_reason(own.cohort.exclusions):
                yield f"    {rows:,} excluded: {reason}"
        if model.not_comparable:
            yield f"    no AIC, BIC or test, since {model.not_comparable}"
        if model.predictions_not_made:
            yield f"    cannot make the predictions: {listed(model.predictions_not_made)}"


def workload(plan: Plan, jobs: int) -> Iterator[str]:
    dear = list(dear_parts(plan))
    yield "What will take time:" if dear else "Nothing in this spec is dear."
    yield from (f"  {part}" for part in dear)
    yield f"A run with {jobs} worker{'s' * (jobs > 1)} will show the time left in each stage."


def findings(run: Run) -> Iterator[str]:
    results, count = run.results, run.results.multiplicity
    yield f"{results.study.id} {results.study.version}: {results.study.title}"
    if results.study.chosen_on_data:
        yield "POST HOC: this model was chosen on these data."
    yield from _data(results.data)
    yield from _fit(results.fit)
    yield from _estimands(results)
    yield from _models(results.alternatives)
    if results.posterior is not None:
        yield f"Posterior: {_posterior(results.posterior)}"
    if results.checks:
        judged = count.statistics - count.inconclusive
        yield (
            f"Checks: {count.flagged} of {judged} judged statistics flagged "
            f"(about {count.expected_by_chance:.2g} expected by chance; "
            f"{count.flagged_after_adjustment} after adjustment), "
            f"{count.inconclusive} more inconclusive."
        )
    for check in results.checks:
        yield f"  {check.id}: {_verdicts(check)}"
    for check, leading in flags_in_order(results.checks)[:1]:
        name = " ".join(filter(None, (check.id, leading.label.name, leading.label.group)))
        yield f"Leading flag: {name}, adjusted p {leading.rank[0]:.3f}."
    if count.out_of_reach:
        yield f"Too few replicates to flag after adjustment: {listed(count.out_of_reach)}."
    if results.observation is not None and results.observation.dependences:
        yield "Visits or dropout depend on earlier values, and do so in the replicates too."
    if doubted := [check.id for check in results.checks if check.in_doubt]:
        yield f"In doubt, since the observation process fails its own check: {listed(doubted)}."
    if results.repairs is not None:
        yield from tried(results.repairs)
    for deletion in results.deletions:
        yield f"{deletion.id}: {_influence(deletion)}"
    for prediction in results.predictions:
        yield from _predictions(prediction)
    yield f"Run folder: {run.folder}"
    for name, path in run.reports.items():
        yield f"{name.upper()} report: {path}"


def verdicts_met(results: Results, verdicts: Iterable[str]) -> Iterator[str]:
    """Those of `--fail-on` that the run has. To have judged nothing is no pass."""
    count = results.multiplicity
    found = {
        "flagged": count.flagged,
        "adjusted": count.flagged_after_adjustment,
        "inconclusive": count.inconclusive,
    }
    for verdict in dict.fromkeys(verdicts):
        if found[verdict]:
            yield f"--fail-on {verdict}: {found[verdict]:,} of {count.statistics:,} statistics."
        elif count.statistics == count.inconclusive:
            yield f"--fail-on {verdict}: no statistic was judged."
        elif verdict == "adjusted" and count.out_of_reach:
            yield f"--fail-on {verdict}: some checks have too few replicates to be so flagged."


def rates(run: CalibrationRun) -> Iterator[str]:
    scenarios = run.results.scenarios
    yield f"Share of {run.results.studies:,} simulated studies flagged (? = mostly inconclusive)"
    for k, scenario in enumerate(scenarios):
        failed = f" ({scenario.failed_fits:,} fits failed)" * bool(scenario.failed_fits)
        yield f"  [{k}] {scenario.name if k else 'false alarms'}{failed}"
    yield "".join(f"[{k}]".rjust(6) + " " for k in range(len(scenarios)))
    for row in zip(*(scenario.rates for scenario in scenarios), strict=True):
        cells = (f"{r.flagged:6.0%}{'?' if (r.inconclusive or 0) > 0.5 else ' '}" for r in row)
        label = row[0].label
        yield f"{''.join(cells)} {row[0].check} {label.name if label.of else ''} {label.group}"
    yield f"Table and figure: {run.report}"


def _data(data: DataRecord) -> Iterator[str]:
    yield f"Subjects: {data.subjects:,}"
    for endpoint in data.endpoints:
        yield f"  {endpoint.name}: {endpoint.measurements:,} rows of {endpoint.subjects:,} subjects"
    for event in data.events:
        yield from _event(event)
    for each in data.recurrent:
        yield (
            f"  {each.name}: {each.events:,} occurrences in {each.subjects:,} subjects, at most "
            f"{each.most:,} in one, on {each.timescale} time"
        )
    for hidden in data.hidden_columns:
        yield (
            f"  NOTE: {hidden.event} takes {hidden.column} from a table with one row a subject, "
            "and not the visits' changing column. Rename the first to use the second."
        ) + (
            f" For {hidden.not_at_entry:,} it is not the value at entry: if it was known only "
            "later, the hazard ratio is biased."
        ) * bool(hidden.not_at_entry)
    if data.subjects_without_measurements:
        yield f"  with no measurement: {data.subjects_without_measurements:,}"
    yield "Exclusions:" if data.exclusions else "Exclusions: none"
    for exclusion in data.exclusions:
        yield f"  {exclusion.rows:,}: {exclusion.reason}"


def _event(event: EventRecord) -> Iterator[str]:
    words = f"  {event.name}: {event.events:,} events"
    if own := event.intervals:
        words += f", {own.events:,} of them within intervals of median width {own.median_width:.3g}"
    yield words
    risk = "That understates its risk, and can bias comparisons."
    if censored := event.unconfirmed - event.unconfirmed_competing:
        yield (
            f"    NOTE: {censored:,} were censored after their last look for it, but count as free "
            f"of it up to then. {risk} End their follow-up at that look."
        )
    if event.unconfirmed_competing:
        yield (
            f"    NOTE: {event.unconfirmed_competing:,} had a competing event after their last "
            f"look for it, and count as free of it up to then. {risk} To avoid that, list both "
            "statuses in one event."
        )


def _fit(fit: FitResult) -> Iterator[str]:
    if fit.converged:
        how = "made elsewhere" if fit.imported else "converged"
        yield f"Fit: {how}, log-likelihood {fit.log_likelihood:.2f}"
    else:
        yield f"Fit: FAILED, {fit.failure}. Nothing could be checked."
    for boundary in fit.boundaries:
        yield f"  on a boundary ({boundary.kind.replace('_', ' ')}): {boundary.parameter}"
    for each in fit.estimates:
        if each.held:
            yield f"  held at {each.estimate:.12g}: {each.parameter}"


def _estimands(results: Results) -> Iterator[str]:
    if results.estimands and results.fit.converged:
        yield "Estimands, with 95% intervals:"
    for estimand in results.estimands if results.fit.converged else ():
        yield from (f"  {line}" for line in estimand_lines(estimand))
    for found in results.overturning:
        count = f"{len(found.removed):,} of {found.units:,}" if found.removed else "none found"
        primary = results.estimands[0]
        which = primary.comparisons[0].name(primary.name) if primary.comparisons[1:] else "it"
        yield f"  fewest to remove to overturn {which}, by {found.unit}: {found.failure or count}"
    for tipping in results.tipping_points:
        points = " and ".join(f"{point.shift:.4g}" for point in tipping.points)
        absent = "none found" if tipping.leavers else "nobody left"
        yield f"  tipping point {tipping.name}: {tipping.failure or points or absent}"


def _models(models: tuple[ModelResult, ...]) -> Iterator[str]:
    if not models:
        return
    width = max(len(model.name) for model in models)
    yield "Models, on the raw columns' scale:"
    yield f"  {'':{width}} {'log-lik.':>11} {'par.':>4} {'AIC':>11} {'BIC':>11}  p"
    for model in models:
        if model.failure is not None:
            words = f"FAILED, {model.failure}."
        elif model.not_comparable is not None:
            words = f"not comparable: {model.not_comparable}"
        else:
            p = model.test.p_value
            test = "no test" * bool(model.test.no_test) if p is None else f"{p:.3f}"
            test = "<0.001" if p is not None and p < 0.001 else test
            words = f"{model.log_likelihood:11.2f} {model.parameters:4} "
            words += f"{model.aic:11.1f} {model.bic:11.1f}  {test}"
        yield f"  {model.name:{width}} {words}".rstrip()
        if model.warning is not None:
            yield f"    IN DOUBT: {model.warning}."


def _verdicts(check: CheckResult) -> str:
    if check.failure is not None:
        return f"FAILED, {check.failure}."
    flagged = [s for s in check.statistics if s.verdict == "flagged"]
    names = [f"{s.label.name if s.label.of else ''} {s.label.group}".strip() for s in flagged]
    reasons = sorted({s.reason.replace("_", " ") for s in check.statistics if s.reason})
    parts = {
        f"flagged ({listed(names, NAMED)})" if any(names) else "flagged": len(flagged),
        "not flagged": check.count("not flagged"),
        f"inconclusive ({listed(reasons)})": check.count("inconclusive"),
    }
    verdicts = ", ".join(f"{count} {words}" for words, count in parts.items() if count)
    return (verdicts or "nothing to test in these data") + (
        "" if check.prespecified else " [post hoc]"
    )


def _influence(deletion: DeletionResult) -> str:
    if deletion.failure is not None:
        return f"FAILED, {deletion.failure}."
    words = f"{deletion.refitted:,} of {len(deletion.units):,} refitted"
    words += f", {len(deletion.failed_refits):,} failed"
    known = [shifts for shifts in deletion.shifts if shifts.largest_shift is not None]
    if known:
        top = max(known, key=lambda shifts: abs(shifts.largest_shift or 0))
        words += (
            f"; largest shift {top.largest_shift:+.2f} SE in {top.parameter}, without "
            f"{deletion.unit} {top.largest_unit}{'' if top.largest_is_exact else ' (one-step)'}"
        )
    return words


def _posterior(posterior: PosteriorResult) -> str:
    if posterior.failure is not None:
        return f"FAILED, {posterior.failure}."
    state = "mixed" if posterior.mixed else "NOT MIXED, so all that rests on them is inconclusive"
    return f"{posterior.chains} chains of {posterior.draws:,} draws, {state}"


def _predictions(prediction: PredictionResult) -> Iterator[str]:
    how = (
        f"FAILED, {prediction.failure}."
        if prediction.failure
        else prediction.sample.replace("_", " ")
    )
    yield f"{prediction.id}: {how}"
    for at in prediction.landmarks:
        words = [f"{len(at.subjects):,} at risk", *["extrapolated"] * at.extrapolated]
        if doubts := sum(map(bool, at.doubts)):
            words.append(f"{doubts:,} inconclusive")
        words += [f"AUC {e.accuracy.auc.value:.2f} for {e.event}" for e in at.events if e.accuracy]
        yield f"  at {at.landmark:g}: {', '.join(words)}"

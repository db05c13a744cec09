"""One `predictions` section, as a stage of a run."""

from jmreport.engine.planning import Plan
from jmreport.engine.stages import Findings, StageOutput
from jmreport.failures import Failure, attempt
from jmreport.inference.posterior import Sampler
from jmreport.inference.study import Study
from jmreport.parallel import Workers
from jmreport.predictions.differences import Differences
from jmreport.predictions.running import Prediction
from jmreport.predictions.sources import ParameterSources


def prediction_stage(
    planned: Plan, study: Study, others: dict[str, Study | Failure], name: str, workers: Workers
) -> StageOutput:
    settings, patients = planned.spec_file.spec.predictions[name], study.cohort.patients[name]
    sampler = planned.posterior if isinstance(planned.posterior, Sampler) else None
    sources = ParameterSources(study, f"predictions.{name}", sampler, workers)
    prediction = Prediction(settings, patients, sources)
    found = attempt(prediction.run)
    if isinstance(found, Failure):
        result, tables = prediction.plan.model_copy(update={"failure": found.cause}), {}
    else:
        result, tables = found[0], {found[0].id: found[1]}
    if result.failure is None:
        result = result.model_copy(update=Differences(prediction, name, others).fields())
    streams = Findings.spans(sources.streams)
    return StageOutput(Findings(predictions=(result,), streams=streams), tables)

"""python -m benchmarks.against_jmbayes2: the posterior and predictions on one core."""

from importlib import import_module
from time import process_time

from benchmarks.peers import peer_figures
from benchmarks.timing import STUDIES, seconds
from jmreport.engine import plan
from jmreport.engine.posterior import with_posterior
from jmreport.parallel import Workers, one_core
from jmreport.predictions.running import Prediction
from jmreport.predictions.sources import ParameterSources

NAME = "posterior_risk"


def our_figures() -> tuple[float, float]:
    """Effective draws a second (fit and warm-up included), and seconds for each prediction draw."""
    planned = plan(STUDIES / "pbc/bilirubin.yaml")
    import_module("arviz_stats.base")  # JMbayes2's clock starts after its loading too
    started = process_time()
    study = with_posterior(planned.fitted(), planned.posterior, Workers())[0]
    rate = study.posterior.mixing[1].min() / (process_time() - started)
    prediction = Prediction(
        planned.spec_file.spec.predictions[NAME],
        study.cohort.patients[NAME],
        ParameterSources(study, f"predictions.{NAME}", planned.posterior, Workers()),
    )
    return rate, seconds(prediction.run) / len(study.posterior.pooled)


def main() -> None:
    with one_core():
        rate, a_draw = our_figures()
    lines = [
        f"effective draws a second, worst parameter {rate:8.1f}",
        f"ms a draw, to predict for 202 subjects    {1000 * a_draw:8.2f}",
    ]
    if peer := peer_figures("jmbayes2.R", STUDIES / "pbc/data", "bilirubin"):
        their_rate, theirs = peer["least_ess"] / peer["posterior"], peer["predict_200"] / 200
        lines[0] += f"   JMbayes2 {their_rate:6.1f}   {rate / their_rate:5.1f} times as fast"
        lines[1] += f"   JMbayes2 {1000 * theirs:6.2f}   {theirs / a_draw:5.1f} times as fast"
    else:
        lines.append("R's JMbayes2 is not installed, so there is no peer to compare with.")
    print("\n".join(lines))


if __name__ == "__main__":
    main()

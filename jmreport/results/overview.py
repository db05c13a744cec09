"""The estimates and the verdicts as tables, for the run folder and for a notebook."""

import pandas as pd

from jmreport.results.checks import CheckResult
from jmreport.results.fit import FitResult

ESTIMATE_NUMBERS = ["estimate", "se", "se_robust", "lower", "upper", "p_value"]
ESTIMATE_NUMBERS += ["hazard_ratio", "hazard_ratio_lower", "hazard_ratio_upper"]


def as_html(fit: FitResult, checks: tuple[CheckResult, ...]) -> str:
    state = "" if fit.converged else "<p><b>The fit failed: these are no estimates.</b></p>"
    columns = ["check", "statistic", "group", "observed", "lower", "upper", "p_value", "p_adjusted"]
    verdicts = checks_table(checks)[[*columns, "verdict", "reason", "in_doubt"]]
    return html_tables(state, estimates_table(fit), verdicts)


def html_tables(heading: str, *tables: pd.DataFrame) -> str:
    shown = (t.fillna(float("nan")).to_html(index=False, na_rep="–") for t in tables if len(t))
    # The classes keep a notebook's MathJax away from the user's dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{heading}{"".join(shown)}</div>'


def estimates_table(fit: FitResult) -> pd.DataFrame:
    columns = ["parameter", *ESTIMATE_NUMBERS, "held"]
    return pd.DataFrame([[getattr(e, c) for c in columns] for e in fit.estimates], columns=columns)


def checks_table(checks: tuple[CheckResult, ...]) -> pd.DataFrame:
    numbers = ["observed", "lower", "upper", "p_value", "p_adjusted", "verdict", "reason"]
    numbers += ["expected", "p_error", "randomization_sd", "replicates_used"]
    rows = [
        (
            *(check.id, check.expression or statistic.label.name, statistic.label.group),
            *(getattr(statistic, name) for name in numbers),
            *(check.reference, check.prespecified, check.in_doubt),
        )
        for check in checks
        for statistic in check.statistics
    ]
    columns = ["check", "statistic", "group", *numbers, "reference", "prespecified", "in_doubt"]
    return pd.DataFrame(rows, columns=columns)

"""Whether a recurrent event's association can be told from its frailty's correlations."""

from collections.abc import Sequence

import numpy as np

from jmreport.errors import RefusalError
from jmreport.model.arrays import Floats
from jmreport.model.dataset import FollowUp
from jmreport.model.design import Cause, Endpoint, moments_at_risk
from jmreport.model.hazards.associations import ASSOCIATIONS, lagged
from jmreport.model.hazards.baselines import BASELINES
from jmreport.spec import SpecFile

_COLLINEAR = 1e-7


def require_beyond_frailty(
    spec_file: SpecFile, cause: Cause, endpoints: Sequence[Endpoint], follow_up: FollowUp
) -> None:
    """A frailty u with free correlations takes up any term α z'b whose z is the same for everyone
    at all times, since u + α z'b is another such frailty. Only the term's fixed part can then tell
    α, and not even that where the hazard's own columns span it."""
    spec = spec_file.spec
    if cause.name not in spec.recurrent or spec.dependence != "correlated":
        return
    if not cause.associations or spec.estimates is not None:
        return
    subjects, times = moments_at_risk(cause.design.breaks, follow_up)
    columns, ones = cause.columns_at(subjects, times), np.ones((len(times), 1))
    shapes = BASELINES[cause.baseline](1.0, cause.knots).span(0 * subjects, times)
    own = np.hstack([ones if cause.on_gap_time else shapes, columns.covariates])
    stems = [(each.owner, each.form, each.lag) for each in cause.associations]
    for stem in dict.fromkeys(stems):
        (owner, kind, lag), mine = stem, [each == stem for each in stems]
        endpoint = endpoints[owner]
        is_held = any(
            name.startswith(f"{cause.name}.{kind}({endpoint.name}") for name in spec.fixed
        )
        if is_held or not _spans(columns.modifiers[:, mine], ones):
            continue
        for form in ASSOCIATIONS[kind].terms(endpoint.trajectory).values():
            rows = lagged(form, lag, endpoint.trajectory, subjects, times)
            if _spans(ones, rows.random) and _spans(
                own, np.column_stack([rows.fixed, rows.offset])
            ):
                with spec_file.at("recurrent", cause.name, "association", endpoint.name):
                    raise RefusalError(
                        f"The `{kind}` of {endpoint.name} adds a lasting random effect to this "
                        "hazard, which cannot be told from that effect's correlation with the "
                        "frailty.",
                        "Remove it, since that correlation already links the two, or use "
                        "`dependence: independent`.",
                    )


def _spans(basis: Floats, columns: Floats) -> bool:
    basis = basis / np.maximum(np.linalg.norm(basis, axis=0), np.finfo(float).tiny)
    left = columns - basis @ np.linalg.lstsq(basis, columns)[0]
    return bool(
        (np.linalg.norm(left, axis=0) <= _COLLINEAR * np.linalg.norm(columns, axis=0)).all()
    )

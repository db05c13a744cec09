"""A small messy trial, and the errors' covariance written out from the reported parameters."""

import numpy as np

from jmreport.engine import plan
from tests.studies import own_study

VISITS = np.array([0, 0.5, 1, 2, 3.0])
CASES = {
    "exponential": {"serial": "exponential", "random": "~ 1"},
    "noisy": {"serial": "exponential_with_noise", "random": "~ 1", "spread": "~ t + arm"},
    "spread": {"spread": "~ t + arm", "random": "~ 1"},
    "no effects": {"serial": "exponential_with_noise"},
    "unstructured": {"serial": "unstructured"},
}


def tables(n, seed=0):
    """With missed visits, and a first subject who has none."""
    rng = np.random.default_rng(seed)
    b, arm = rng.normal(size=n), np.arange(n) % 2
    end = np.minimum(0.1 + rng.exponential(4 * np.exp(-0.6 * b)), 3.5)
    serial = rng.multivariate_normal(0 * VISITS, 0.5 ** abs(VISITS[:, None] - VISITS), n)
    y = b[:, None] + 0.2 * VISITS + serial + 0.5 * rng.normal(size=serial.shape)
    who, visit = np.nonzero((end[:, None] > VISITS) & (rng.random(y.shape) < 0.85))
    who, visit = who[who > 0], visit[who > 0]
    sign = rng.random(len(who)) < 1 / (1 + np.exp(-1.5 * b[who]))
    return {
        "subjects": {"id": range(n), "arm": arm, "end": end, "died": (end < 3.5) * 1},
        "visits": {"id": who, "t": VISITS[visit], "y": y[who, visit], "sign": sign * 1},
    }


def spec_of(folder, settings, n=30, others=None, edit=lambda own: own, **sections):
    link = {"association": {"y": "value"}} if "random" in settings else {}
    return own_study(
        folder,
        edit(tables(n)),
        endpoints={"y": {"family": "gaussian", "formula": "y ~ t"} | settings} | (others or {}),
        survival={"time": "end", "status": "died", "censored": 0}
        | {"events": {"death": {"status": 1, "baseline": "exponential"} | link}},
        **sections,
    )


def somewhere(spec, rung=6):
    """The model, its data, a θ that is no maximum, and a fine rule."""
    planned = plan(spec)
    model, data = planned.model(), planned.cohort.dataset
    theta, rule = model.start(data)
    theta = theta + np.random.default_rng(1).uniform(-0.3, 0.3, len(theta))
    return model, data, theta, type(rule)((rung,) * len(rule.rungs), theta)


def error_covariance(p, times, arm):
    if "y.sigma" not in p:
        sds = np.array([p[f"y.sigma[{t:g}]"] for t in times])
        rho = [[p.get(f"y.rho[{min(s, t):g},{max(s, t):g}]", 1) for s in times] for t in times]
        return np.outer(sds, sds) * rho
    serial = p["y.sigma"] ** 2 * p.get("y.rho", 0.0) ** abs(times[:, None] - times)
    scale = np.exp(p.get("y.spread.t", 0) * times + p.get("y.spread.arm", 0) * arm)
    return np.outer(scale, scale) * (serial + p.get("y.noise_sd", 0) ** 2 * np.eye(len(times)))

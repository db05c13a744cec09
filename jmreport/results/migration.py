"""Fills in what a results.json of 0.2.0 lacks: typed parameters, and which endpoints are discrete.

This knows the names of that release and no others, so a new family or baseline adds nothing here.
"""

import re
from typing import Any

_NO_COLUMN = {
    "gaussian": "sigma",
    "student_t": "sigma|df",
    "gamma": "shape",
    "beta": "phi",
    "ordinal": r"threshold\d+",
    "negative_binomial": "size",
    "zero_inflated_poisson": "zero_logit",
    "zero_inflated_negative_binomial": "size|zero_logit",
    "weibull": "shape",
    "piecewise": r"baseline\d+",
    "spline": r"baseline\d+",
}
_CONTINUOUS = ("gaussian", "student_t", "gamma", "beta")


def with_discreteness(stored: Any) -> Any:
    """An endpoint that says whether it is discrete keeps its own word."""
    try:
        old = stored["data"]["endpoints"]
        endpoints = [{"discrete": each["family"] not in _CONTINUOUS} | each for each in old]
    except TypeError, KeyError:
        return stored
    return stored | {"data": stored["data"] | {"endpoints": endpoints}}


def with_typed_parameters(stored: Any) -> Any:
    """Anything else, such as a damaged file, is left as it is for validation to judge."""
    try:
        old, data = stored["fit"]["estimates"], stored["data"]
        names = [each["parameter"] for each in old]
        typed = [e if "role" in e else e | fields_of(e["parameter"], names, data) for e in old]
    except TypeError, KeyError, AttributeError:
        return stored
    return stored | {"fit": stored["fit"] | {"estimates": typed}}


def fields_of(name: str, names: list[str], data: dict[str, Any]) -> dict[str, Any]:
    if name.startswith("cor("):
        return {"part": "", "role": "correlation", "term": name[4:-1]}
    if name.startswith("sd("):
        part, _, term = name[3:-1].partition(".")
        return {"part": part, "role": "sd", "term": term}
    (part, _, term), stratum = name.partition("."), ""
    owner = {each["name"]: each for each in (*data["endpoints"], *data["events"])}[part]
    for endpoint, forms in owner.get("association", {}).items():
        effects = [n[len(endpoint) + 4 : -1] for n in names if n.startswith(f"sd({endpoint}.")]
        for form, effect in ((f.partition(":")[0], e) for f in forms for e in ("", *effects)):
            stem = f"{form}({endpoint}{'.' * bool(effect)}{effect})"
            if term == stem or term.startswith(f"{stem}:"):
                by = term[len(stem) + 1 :]
                link = {"form": form, "endpoint": endpoint, "effect": effect, "by": by}
                return {"part": part, "role": "association", "term": term, "association": link}
    own = _NO_COLUMN.get(owner.get("family") or owner["baseline"], "")
    # A stratum is `shape[sex=f]`, where a factor called shape has `shape[round]`.
    strata = ",".join(f"{re.escape(column)}=.*" for column in owner.get("strata", ()))
    if strata and (found := re.fullmatch(rf"(Intercept|{own})\[({strata})\]", term, re.DOTALL)):
        term, stratum = found.groups()
    role = "intercept" if term == "Intercept" else "coefficient"
    if own and re.fullmatch(own, term):
        role = "ancillary" if "family" in owner else "baseline"
    return {"part": part, "role": role, "term": term, "stratum": stratum}

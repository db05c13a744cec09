"""A further way in which an endpoint, or a frailty, enters a hazard."""

from collections.abc import Iterator

from jmreport.repairs.edits import Edit, Repairable


def edits(model: Repairable) -> Iterator[Edit]:
    treatments = [v for v in model.known_covariates if v.columns[0] in model.treatments]
    for part in model.hazard_parts:
        linked = model.spec.hazards[part.name].association
        offered = {name: ["frailty"] for name in model.spec.recurrent}
        for endpoint in model.cohort.endpoints:
            forms = ["value", "slope"] if endpoint.between_visits else ["random_effects"]
            if "value" in linked.get(endpoint.name, ()):
                forms += ["area"] * endpoint.repeated
                forms += [f"value:{v.text}" for v in treatments if v in part.covariates]
            offered[endpoint.name] = forms
        for owner, forms in offered.items():
            own = linked.get(owner, ())
            for form in forms:
                if form not in own:
                    does = f"link it to {owner} by {form}"
                    yield part.edit(does, association={owner: [*own, form]})

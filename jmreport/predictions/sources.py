"""Where a prediction's parameters come from, and how a subject's own future is kept out."""

from dataclasses import dataclass, field

import numpy as np

from jmreport.inference.fit import Fit
from jmreport.inference.optimize import NotConverged
from jmreport.inference.posterior import Draws, Sampler
from jmreport.inference.refit import Refit, refitted
from jmreport.inference.study import Study
from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Dataset
from jmreport.model.joint import JointModel
from jmreport.parallel import Workers
from jmreport.predictions.landmark import Landmark
from jmreport.predictions.paired import Conditioning
from jmreport.results.predictions import Doubt
from jmreport.seeds import Stream

DRAWS_AT_ESTIMATES = 1000


@dataclass(frozen=True)
class ParameterSource:
    """Parameters for some of the patients."""

    name: str
    members: Ints
    thetas: Floats | None
    """(chains, draws, parameters); None where a refit failed."""
    conditioning: Conditioning
    doubt: Doubt | None


@dataclass(frozen=True)
class ParameterSources:
    study: Study
    check_id: str
    sampler: Sampler | None
    """None where the draws were imported, and so cannot be made again."""
    workers: Workers
    streams: dict[Stream, range] = field(default_factory=dict)

    def stream(self, name: str, purpose: str, indices: range) -> Stream:
        stream = Stream(self.study.master_seed, f"{self.check_id}/{name}", purpose)
        self.streams[stream] = indices
        return stream

    def whole(self, members: Ints, parameters: str, new: bool) -> ParameterSource:
        if parameters == "estimates":
            return _held("all", members, self.study.fit, "fit_on_boundary")
        assert self.study.posterior is not None
        return _sampled("all", members, self.study.posterior, Conditioning(True, not new))

    def folds(self, count: int, parameters: str) -> list[ParameterSource]:
        """Each fold's subjects are new patients to a model of all the others."""
        fit, sources = self.study.fit, []
        rng = self.stream("folds", "assignment to folds", range(1)).generator(0)
        fold = rng.permutation(len(fit.data)) % count
        for k in range(count):
            name, members = f"fold {k + 1}", np.flatnonzero(fold == k)
            others = fit.data.take(np.flatnonzero(fold != k))
            try:
                if parameters == "estimates":
                    own = refitted(fit, others)
                    sources.append(_held(name, members, own, "fold_on_boundary"))
                else:
                    draws = self._posterior(name, others)
                    sources.append(_sampled(name, members, draws, Conditioning(add_history=True)))
            except NotConverged:
                sources.append(_failed(name, members))
        return sources

    def afresh(
        self, landmark: Landmark, subject: int, after: ParameterSource, new: bool
    ) -> ParameterSource:
        """The posterior given this one subject's history, where reweighting could not reach it."""
        name, members = f"{landmark.start!r}/subject {subject + 1}", np.array([subject])
        try:
            others = self.study.fit.data
            if not new:
                left_out = members if after.conditioning.remove_record else after.members
                others = others.take(np.delete(np.arange(len(others)), left_out))
            own = landmark.take(np.flatnonzero(landmark.subjects == subject))
            draws = self._posterior(name, others, own)
        except NotConverged:
            return _failed(name, members)
        return _sampled(name, members, draws, Conditioning())

    def _posterior(self, name: str, data: Dataset, also: Landmark | None = None) -> Draws:
        assert self.sampler is not None
        stream = self.stream(f"{name}/posterior", "posterior chains", self.sampler.stream_indices)
        parts = [(self.study.fit.model, data)]
        if also is not None:
            parts.append((JointModel(also.structure), also.history))
        return self.sampler.sample(self.study.fit, parts, stream, self.workers)


def _held(name: str, members: Ints, fit: Fit | Refit, on_boundary: Doubt) -> ParameterSource:
    thetas = np.tile(fit.theta, (1, DRAWS_AT_ESTIMATES, 1))
    doubt = on_boundary if fit.boundaries else None
    return ParameterSource(name, members, thetas, Conditioning(), doubt)


def _sampled(name: str, members: Ints, draws: Draws, conditioning: Conditioning) -> ParameterSource:
    doubt: Doubt | None = None if draws.mixed else "chain_not_mixed"
    return ParameterSource(name, members, draws.thetas, conditioning, doubt)


def _failed(name: str, members: Ints) -> ParameterSource:
    return ParameterSource(name, members, None, Conditioning(), "refit_failed")

"""Where a prediction's parameters come from, and how a subject's own future is kept out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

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
from jmreport.predictions.weights import Conditioning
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


@dataclass(frozen=True, eq=False)
class Estimates:
    theta: Floats
    on_boundary: bool

    @staticmethod
    def of(fit: Fit | Refit) -> Estimates:
        return Estimates(fit.theta, bool(fit.boundaries))


def fold_estimates(fit: Fit, fold: Ints, count: int, workers: Workers) -> list[Estimates | None]:
    """Without each fold in turn, and None where that refit failed."""
    return workers.map("Folds", partial(_without_folds, fit, fold), range(count))


def _without_folds(fit: Fit, fold: Ints, folds: Sequence[int]) -> list[Estimates | None]:
    def without(k: int) -> Estimates | None:
        try:
            return Estimates.of(refitted(fit, fit.data.take(np.flatnonzero(fold != k))))
        except NotConverged:
            return None

    return list(map(without, folds))


@dataclass(frozen=True)
class ParameterSources:
    study: Study
    check_id: str
    sampler: Sampler | None
    """None where the draws were imported, and so cannot be made again."""
    workers: Workers
    streams: dict[Stream, range] = field(default_factory=dict)
    _refits: dict[int, list[Estimates | None]] = field(default_factory=dict)

    def stream(self, name: str, purpose: str, indices: range) -> Stream:
        stream = Stream(self.study.master_seed, f"{self.check_id}/{name}", purpose)
        self.streams[stream] = indices
        return stream

    def whole(self, members: Ints, parameters: str, new: bool) -> ParameterSource:
        if parameters == "estimates":
            return _held("all", members, Estimates.of(self.study.fit), "fit_on_boundary")
        assert self.study.posterior is not None
        return _sampled("all", members, self.study.posterior, Conditioning(True, not new))

    def fold_of(self, count: int) -> Ints:
        """Each study subject's fold."""
        rng = self.stream("folds", "assignment to folds", range(1)).generator(0)
        return rng.permutation(len(self.study.fit.data)) % count

    def refits(self, count: int) -> list[Estimates | None]:
        """Kept, since the risks and the comparison of models both ask for them."""
        if count not in self._refits:
            fold = self.fold_of(count)
            self._refits[count] = fold_estimates(self.study.fit, fold, count, self.workers)
        return self._refits[count]

    def folds(self, count: int, parameters: str) -> list[ParameterSource]:
        """Each fold's subjects are new patients to a model of all the others."""
        fold, sources = self.fold_of(count), []
        for k in range(count):
            name, members = f"fold {k + 1}", np.flatnonzero(fold == k)
            if parameters == "estimates":
                sources.append(_held(name, members, self.refits(count)[k], "fold_on_boundary"))
                continue
            try:
                draws = self._posterior(name, self.study.fit.data.take(np.flatnonzero(fold != k)))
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


def _held(name: str, members: Ints, held: Estimates | None, on_boundary: Doubt) -> ParameterSource:
    if held is None:
        return _failed(name, members)
    thetas = np.tile(held.theta, (1, DRAWS_AT_ESTIMATES, 1))
    doubt = on_boundary if held.on_boundary else None
    return ParameterSource(name, members, thetas, Conditioning(), doubt)


def _sampled(name: str, members: Ints, draws: Draws, conditioning: Conditioning) -> ParameterSource:
    doubt: Doubt | None = None if draws.mixed else "chain_not_mixed"
    return ParameterSource(name, members, draws.thetas, conditioning, doubt)


def _failed(name: str, members: Ints) -> ParameterSource:
    return ParameterSource(name, members, None, Conditioning(), "refit_failed")

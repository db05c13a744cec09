"""Who has the higher risk, and which risks are alike, without a subject's own future deciding.

Leaving a subject's event out lowers that subject's own risk. So risks that each leave out a
different subject cannot be ranked against each other: among like subjects, the cases come last.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from jmreport.inference.summaries import binned_sums, midranks
from jmreport.model.arrays import Bools, Floats, Ints

BLOCK = 250
MOST_GROUPS, SUBJECTS_A_GROUP = 10, 30
TIED = 1e-9
"""The relative difference that rounding alone can make."""


@dataclass(frozen=True)
class RiskPairs:
    """All pairs within one block of subjects."""

    members: Ints
    signs: NDArray[np.int8]
    """(members, members): 1 where the row has the higher risk, −1 the lower, and 0 for a tie."""

    @property
    def standing(self) -> Ints:
        return np.asarray(self.signs.sum(axis=1), np.intp)

    def among(self, kept: Bools, members: Ints) -> RiskPairs:
        return RiskPairs(members, self.signs[kept][:, kept])

    def lead(self, case: Bools, weights: Floats) -> Floats:
        """Σ wᵢ wⱼ signᵢⱼ over cases i and controls j, for (resamples, members) weights."""
        return np.asarray(
            np.vecdot(weights[:, case] @ self.signs[case][:, ~case], weights[:, ~case])
        )


@dataclass(frozen=True)
class RiskOrder:
    """The same for risks under one set of parameters. They have an order, so any size will do."""

    members: Ints
    standing: Ints

    def among(self, kept: Bools, members: Ints) -> RiskOrder:
        return RiskOrder(members, self.standing[kept])

    def lead(self, case: Bools, weights: Floats) -> Floats:
        count = int(self.standing.max()) + 1
        cases, controls = (
            binned_sums(self.standing, count, weights * own) for own in (case, ~case)
        )
        so_far = np.cumsum(controls, axis=1)
        return np.asarray(np.vecdot(cases, (so_far - controls) - (so_far[:, -1:] - so_far)))


def tied_ranks(risks: Floats) -> Ints:
    """From 0 for the lowest, with no gaps. Risks that differ by rounding alone share a rank."""
    order, ranks = np.argsort(risks), np.empty(len(risks), np.intp)
    ordered = risks[order]
    ranks[order] = np.cumsum(np.diff(ordered, prepend=ordered[0]) > TIED * ordered)
    return ranks


def pair_signs(risks: Floats, weights: Floats) -> NDArray[np.int8]:
    """The sign of Σ wᵢ wⱼ (rᵢ − rⱼ) over the draws, from arrays that end in (subjects, draws).

    Each subject's weights take its own future out of the draws, so their product takes out both.
    """
    own = (risks * weights) @ weights.T
    other = own.swapaxes(-1, -2)
    return np.asarray(np.sign(own - other) * (np.abs(own - other) > TIED * own), np.int8)


def random_blocks(count: int, most: int, rng: np.random.Generator | None) -> list[Ints]:
    """Splits range(count) into even blocks of at most `most`, at random, since a file's order can
    follow site or outcome. A single block needs no generator."""
    order = np.arange(count) if rng is None else rng.permutation(count)
    shares = np.array_split(order, -(-count // most)) if count else []
    return [np.sort(share) for share in shares]


@dataclass(frozen=True)
class RiskRanking:
    """One model's risks of one event. Each array has an entry for each subject."""

    risks: Floats
    blocks: Sequence[RiskPairs | RiskOrder]
    common: Floats
    """The risks under one set of parameters for all, which may have seen the outcomes."""
    own_pull: Floats
    """How far each risk was moved by leaving out that subject's future alone."""

    @staticmethod
    def of(risks: Floats, fold: Ints) -> RiskRanking:
        """Where each fold has one set of parameters, which has seen none of its futures."""
        folds = (np.flatnonzero(fold == k) for k in np.unique(fold))
        blocks = [RiskOrder(members, tied_ranks(risks[members])) for members in folds]
        return RiskRanking(risks, blocks, risks, np.zeros(len(risks)))

    def among(self, kept: Bools) -> RiskRanking:
        places, blocks = np.cumsum(kept) - 1, []
        for block in self.blocks:
            if (own := kept[block.members]).any():
                blocks.append(block.among(own, places[block.members[own]]))
        return RiskRanking(self.risks[kept], blocks, self.common[kept], self.own_pull[kept])

    def scores(self) -> Floats:
        """The common risks, handed out again within each block in the order of its comparisons.

        The common risks' own order would hide overfitting. Subjects that tie in them share a score.
        """
        scores = np.empty(len(self.common))
        for block in self.blocks:
            common = self.common[block.members]
            scores[block.members[np.lexsort([common, block.standing])]] = np.sort(common)
        tie = tied_ranks(self.common)
        return np.asarray((np.bincount(tie, scores) / np.bincount(tie))[tie])

    def groups(self) -> Ints:
        """Numbered from the lowest risk up."""
        count = min(max(len(self.risks) // SUBJECTS_A_GROUP, 2), MOST_GROUPS)
        cut = (midranks(self.scores()) * count).astype(np.intp)
        groups = np.unique(cut, return_inverse=True)[1]
        common, pull = (
            np.bincount(groups, values) / np.bincount(groups)
            for values in (self.common, self.own_pull)
        )
        # Neighbours closer than a subject's own pull were told apart by the outcomes alone.
        return merged_groups(groups, np.abs(np.diff(common)) < (pull[1:] + pull[:-1]) / 2)


def merged_groups(groups: Ints, with_next: NDArray[np.bool_]) -> Ints:
    """Merges neighbouring groups. `with_next` has an entry for each group but the last."""
    return cast(Ints, np.append(0, np.cumsum(~with_next))[groups])

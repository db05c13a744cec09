"""What deleting a small part does to a whole run of risk sets.

Let a denominator have the mean μ and the mean square M, and the part have x and Q and a share s
of it. Deletion adds Σ sᵐ (x − μ) to the score, and to the information

    Σ sᵐ [M − (m + 1) μμᵀ + m (μxᵀ + xμᵀ) − Q − (m − 1) xxᵀ],   m = 1, 2, ...

As s is the part's weight over the denominator's, each power is a factor of the part's times one of
the denominator's, and the latter can be summed over the nodes of a tree once for all parts.
"""

import numpy as np

from jmreport.inference.cox.data import Ties
from jmreport.inference.cox.stretches import Stretch
from jmreport.inference.cox.sums import RiskSetSums, normalized, shifted
from jmreport.inference.cox.ties import Denominators
from jmreport.inference.cox.tree import Spans, Tree, sum_by
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.stacks import outer

# No denominator has more than 16 larger shares. The first power left out is 2e-16 of the first.
SMALL_SHARE = 1 / 16
POWERS = 13


def _factors(averages: Floats, power: int) -> Floats:
    """1, μ and M − (m + 1) μμᵀ, laid out as moments."""
    values, means = averages.copy(), averages[:, 0, 1:]
    values[:, 1:, 1:] -= (power + 1) * outer(means, means)
    return values


class ShareSeries:
    """For parts that last unchanged, as they do with time-fixed terms."""

    def __init__(self, sums: RiskSetSums, ties: Ties) -> None:
        self.denominators = Denominators.of(sums, ties)
        self.averages = self.denominators.averages(sums)
        self.tree = Tree(len(sums.weight))
        steepest = np.zeros(self.tree.positions)
        np.maximum.at(steepest, self.denominators.risk_set, 1 / self.denominators.weight)
        # The largest share that a weight of one has under each node. Taken relative to it, no
        # power can overflow.
        self.steepest = self.tree.fold(steepest, np.maximum)

    def split(self, starts: Ints, stops: Ints, weights: Floats) -> tuple[Spans, Ints, Ints]:
        """Where each part's share is small, and each pair of part and risk set where it is not."""
        whole = Spans.between(starts, stops, self.tree.positions)
        part, node = whole.span, whole.node
        small, large = [], []
        while True:
            is_small = weights[part] * self.steepest[node] <= SMALL_SHARE
            is_leaf = node >= self.tree.first_leaf
            pairs = np.array([part, node])
            small.append(pairs[:, is_small])
            large.append(pairs[:, ~is_small & is_leaf])
            part, node = pairs[:, ~is_small & ~is_leaf]
            if not len(part):
                break
            part, node = np.tile(part, 2), np.concatenate([2 * node, 2 * node + 1])
        part, leaf = np.hstack(large)
        return Spans(self.tree, whole.count, *np.hstack(small)), part, leaf - self.tree.first_leaf

    def changes(self, small: Spans, removed: Floats) -> tuple[Floats, Floats]:
        """The change in the score and in the information, for each part's summed moments."""
        shares = removed[small.span, 0, 0] * self.steepest[small.node]
        plain, times_power = np.zeros_like(removed), np.zeros_like(removed[:, 0])
        for power in range(1, POWERS + 1):
            summed = small.sum_nodes(self._node_sums(power), shares**power)
            plain += summed
            times_power += power * summed[:, 0]
        part = normalized(removed)
        mean, total = part[:, 0, 1:], plain[:, 0, :1]
        information = (
            plain[:, 1:, 1:]
            + outer(times_power[:, 1:], mean)
            + outer(mean, times_power[:, 1:])
            - total[:, None] * part[:, 1:, 1:]
            - outer((times_power[:, :1] - total) * mean, mean)
        )
        return total * mean - plain[:, 0, 1:], information

    def _node_sums(self, power: int) -> Floats:
        """The denominators' factors, times the m-th power of relative share."""
        risk_set, values = self.denominators.risk_set, _factors(self.averages, power)
        relative = 1 / (self.denominators.weight * self.steepest[self.tree.leaves][risk_set])
        by_set = sum_by(risk_set, relative[:, None, None] ** power * values, self.tree.positions)
        parent = self.steepest[np.arange(len(self.steepest)) // 2]
        to_parent = self.steepest / np.where(parent > 0, parent, np.inf)
        return self.tree.fold(by_set, np.add, to_parent[:, None, None] ** power)


class StretchSeries:
    """For the subjects of a stretch, each deleted alone, so that Q = xxᵀ. The denominators' factors
    are handed to the stretch's points, at which the subjects' own are known."""

    def __init__(self, sums: RiskSetSums, ties: Ties, coefficients: Floats) -> None:
        self.denominators, self.coefficients = Denominators.of(sums, ties), coefficients
        self.averages = self.denominators.averages(sums)

    @np.errstate(all="ignore")
    def accepts(self, stretch: Stretch) -> Bools:
        """Whose share is small, and smooth in all its powers, which Σ m sᵐ stands for."""
        shares = stretch.weights(self.coefficients) * self._typical_shares(stretch)[2].max()
        small = shares.max(axis=0) <= SMALL_SHARE
        return np.asarray(small & stretch.smooth(shares / (1 - shares) ** 2))

    def changes(self, stretch: Stretch) -> tuple[Floats, Floats]:
        """The change in the score and in the information, for each subject."""
        rows, position, typical = self._typical_shares(stretch)
        averages = shifted(self.averages[rows], -stretch.typical.terms[position])
        shares, x = stretch.weights(self.coefficients) * typical.max(), stretch.terms
        # As many as leave out no more than POWERS do of the largest share allowed.
        count = int(np.ceil(POWERS * np.log(SMALL_SHARE) / np.log(shares.max())))
        powers = np.arange(1, count + 1)
        handed = stretch.basis[position].T, typical / typical.max()
        # (points, powers, ...) and (points, subjects, powers)
        factors = np.stack(
            [
                np.tensordot(handed[0] * handed[1] ** m, _factors(averages, m), 1)
                for m in powers.tolist()
            ],
            1,
        )
        own = np.cumprod(np.repeat(shares[:, :, None], count, axis=2), axis=2)
        plain, times_power = own @ factors[:, :, 0], (own * powers) @ factors[:, :, 0]
        half = (times_power[..., 1:] - times_power[..., :1] * x / 2).transpose(1, 2, 0)
        crossed = half @ x.swapaxes(0, 1)
        information = np.tensordot(own, factors[:, :, 1:, 1:], ([0, 2], [0, 1]))
        score = (plain[..., :1] * x - plain[..., 1:]).sum(axis=0)
        return score, information + crossed + crossed.swapaxes(1, 2)

    def _typical_shares(self, stretch: Stretch) -> tuple[slice, Ints, Floats]:
        """The stretch's denominators, the place of each one's set, and the share in it of the
        subject on whom the stretch is centred."""
        risk_set, sets = self.denominators.risk_set, stretch.sets
        rows = slice(*np.searchsorted(risk_set, [sets.start, sets.stop]))
        position = risk_set[rows] - sets.start
        weights = stretch.typical.weights(self.coefficients)[position]
        return rows, position, weights / self.denominators.weight[rows]

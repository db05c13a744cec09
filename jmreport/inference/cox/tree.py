"""Sums over spans of positions, by way of a binary tree.

A difference of cumulative sums would lose every digit of a small risk set that follows a large
one, as it does with delayed entry or strata. Here a span is the union of about log n nodes, so
nothing is added that must later be taken away.

Node 1 is the root, node k has the children 2k and 2k + 1, and the positions are the leaves.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array

from jmreport.model.arrays import Floats, Ints


def sum_by(index: Ints, values: Floats, size: int) -> Floats:
    """Row k is the sum of the rows of `values` whose index is k."""
    return gather(index, np.arange(len(index)), np.ones(len(index)), values, size)


def gather(target: Ints, source: Ints, factors: Floats, values: Floats, size: int) -> Floats:
    """Each source's row of `values`, times its factor, is added to its target."""
    matrix = coo_array((factors, (target, source)), shape=(size, len(values)))
    flat = values.reshape(len(values), int(np.prod(values.shape[1:])))
    return np.asarray(matrix @ flat).reshape(size, *values.shape[1:])


@dataclass(frozen=True)
class Tree:
    positions: int

    @property
    def first_leaf(self) -> int:
        return 1 << max(self.positions - 1, 0).bit_length()

    @property
    def leaves(self) -> slice:
        return slice(self.first_leaf, self.first_leaf + self.positions)

    def levels(self) -> list[tuple[slice, slice, slice]]:
        """From the root down: a level's nodes, their left children and their right children."""
        widths = (1 << depth for depth in range(self.first_leaf.bit_length() - 1))
        return [
            (slice(w, 2 * w), slice(2 * w, 4 * w, 2), slice(2 * w + 1, 4 * w, 2)) for w in widths
        ]

    def fold(self, values: Floats, combine: np.ufunc, factors: Floats | None = None) -> Floats:
        """Combine the values under each node. On its way up, a node is multiplied by its factor."""
        nodes = np.zeros((2 * self.first_leaf, *values.shape[1:]))
        nodes[self.leaves] = values
        for parents, left, right in reversed(self.levels()):
            children = [
                nodes[c] if factors is None else nodes[c] * factors[c] for c in (left, right)
            ]
            nodes[parents] = combine(*children)
        return nodes


@dataclass(frozen=True)
class Spans:
    """Spans of positions, as pairs of a span and one of the nodes that make it up."""

    tree: Tree
    count: int
    span: Ints
    node: Ints

    @staticmethod
    def between(starts: Ints, stops: Ints, positions: int) -> Spans:
        """The spans [start, stop)."""
        tree = Tree(positions)
        span = np.arange(len(starts))
        low, high = starts + tree.first_leaf, stops + tree.first_leaf
        spans, nodes = [span[:0]], [low[:0]]
        while (unfinished := low < high).any():
            span, low, high = span[unfinished], low[unfinished], high[unfinished]
            # An end node whose sibling lies outside the span cannot be left to their parent.
            at_low, at_high = (low & 1) == 1, (high & 1) == 1
            spans += [span[at_low], span[at_high]]
            nodes += [low[at_low], high[at_high] - 1]
            low, high = (low + 1) >> 1, high >> 1
        return Spans(tree, len(starts), np.concatenate(spans), np.concatenate(nodes))

    def sum_nodes(self, nodes: Floats, factors: Floats) -> Floats:
        """For each span, the sum of its nodes' values, with one factor for each pair."""
        return gather(self.span, self.node, factors, nodes, self.count)

    def sum_within(self, values: Floats) -> Floats:
        """For each span, the sum of the values of its positions."""
        return self.sum_nodes(self.tree.fold(values, np.add), np.ones(len(self.span)))

    def sum_covering(self, values: Floats) -> Floats:
        """For each position, the sum of the values of the spans that hold it."""
        ones = np.ones(len(self.span))
        nodes = gather(self.node, self.span, ones, values, 2 * self.tree.first_leaf)
        for parents, left, right in self.tree.levels():
            nodes[left] += nodes[parents]
            nodes[right] += nodes[parents]
        return nodes[self.tree.leaves]

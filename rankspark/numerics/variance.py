"""The middle of the sandwich: how much whole observations' terms vary under the fitted model.

Every such matrix V is a graph Laplacian, and is applied block by block without being assembled.

* For the MLE, V is the information matrix, with squared weights.
* Under `full` and `luce`, and for choices, each stage adds share · (S e_winner - w) to Rank Centrality's
  equations, where S is the worth still in the race. Stages are uncorrelated, so V is the information matrix
  with each stage scaled by (share · S)².
* Round a circle, the pair (i, j) has variance w_i w_j. Two pairs that share an item have covariance
  w_i w_j w_k / (w_i + w_j + w_k), and others have none.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse

from rankspark.numerics.rankings import RankingBlock, batched
from rankspark.numerics.slabs import Slab
from rankspark.numerics.stages import ALL_PAIRS_SIZE, Stages
from rankspark.numerics.sweeps import Floats, Links, Piece

_WIDEST_LISTED = 100


def _circle_links(at: Stages) -> Iterator[Links]:
    """Uses 2 (x_i - x_j)(x_i - x_k) = (x_i - x_j)² + (x_i - x_k)² - (x_j - x_k)²."""
    slab = at.slab
    assert slab.seats is not None
    items = np.take_along_axis(slab.items, slab.seats, axis=0)
    worths = np.take_along_axis(at.worths, slab.seats, axis=0)
    ranked = slab.seats < slab.ranked
    left, right = np.roll(worths, 1, axis=0), np.roll(worths, -1, axis=0)
    decided = ranked | np.roll(ranked, -1, axis=0)
    triples = left / (left + worths + right) * worths * right * (decided | np.roll(ranked, 1, axis=0))
    neighbours = worths * right * decided + triples + np.roll(triples, -1, axis=0)
    to_left, to_right = np.roll(items, 1, axis=0).ravel(), np.roll(items, -1, axis=0).ravel()
    yield items.ravel(), to_right, (neighbours * slab.square_weight).ravel()
    yield to_left, to_right, (-triples * slab.square_weight).ravel()


def _laplacian_times(links: Links, vectors: Any) -> Any:
    first, second, strengths = links
    size = vectors.shape[0]
    upper = sparse.csr_array((strengths, (first, second)), shape=(size, size))
    degrees = sparse.diags_array(np.bincount(first, strengths, size) + np.bincount(second, strengths, size))
    return degrees @ vectors - upper @ vectors - upper.T @ vectors


@dataclass(frozen=True)
class Spread:
    """One of the matrices above; `information` is the MLE's Jacobian. Its methods are kernels."""

    kind: Literal["information", "mle", "circular", "full", "luce"]

    def _stage_weights(self, at: Stages) -> Floats:
        slab = at.slab
        if self.kind == "information":
            return slab.contested() * slab.weight
        weights = slab.contested() * slab.square_weight
        if self.kind == "mle":
            return weights
        share = (
            2 / (slab.size - slab.tier_bounds()[0]) if self.kind == "luce" else min(1, 2 / (slab.size - 1))
        )
        return weights * (share * at.field) ** 2

    def _parts(self, slabs: list[Slab], worths: Floats) -> Iterator[tuple[Stages, bool]]:
        """Stages, and whether their observations were broken round a circle."""
        for slab in slabs:
            circled = (slab.ranked > 1) & (self.kind == "circular")
            for is_circled in np.unique(circled):
                alike = (
                    slab if circled.all() == circled.any() else slab[np.flatnonzero(circled == is_circled)]
                )
                yield from ((Stages(part, worths), is_circled) for part in alike.cut())

    def _links(self, at: Stages, circled: bool) -> Iterator[Links]:
        return _circle_links(at) if circled else at.links(self._stage_weights(at))

    def diagonal(self, block: RankingBlock, worths: Floats) -> Iterator[Piece]:
        total = np.zeros(block.width)
        for at, circled in self._parts(list(block.slabs), worths[block.span]):
            if circled:
                for first, second, strengths in _circle_links(at):
                    np.add.at(total, first, strengths)
                    np.add.at(total, second, strengths)
            else:
                np.add.at(total, at.slab.items.ravel(), at.diagonal(self._stage_weights(at)).ravel())
        yield block.span, total

    def times(self, block: RankingBlock, worths: Floats, vectors: Floats) -> Iterator[Piece]:
        mine = vectors[block.span]
        columns = np.ascontiguousarray(mine.T)
        total = np.zeros(columns.shape)
        listable = max(ALL_PAIRS_SIZE, min(len(columns), _WIDEST_LISTED))  # many columns repay more pairs

        def listed_links() -> Iterator[Links]:
            for at, circled in self._parts(list(block.slabs), worths[block.span]):
                if circled:
                    yield from _circle_links(at)
                    continue
                items, weights = at.slab.items.astype(np.intp), self._stage_weights(at)
                if len(columns) > 4 and at.slab.size <= listable:
                    yield from at.links(weights, listable)
                    continue
                for column, result in zip(columns, total, strict=True):
                    np.add.at(result, items.ravel(), at.times(weights, column.take(items)).ravel())

        for links in batched(listed_links()):
            total += _laplacian_times(links, mine).T
        yield block.span, total.T

    def times_sparse(
        self, block: RankingBlock, worths: Floats, vectors: sparse.csr_array, masked: bool = False
    ) -> Iterator[sparse.csr_array]:
        """Visits only the observations that the vectors touch. These must be small enough to list all pairs.

        If `masked`, only the rows where some vector is non-zero are wanted.
        """
        mine = vectors[block.span]
        active = np.diff(mine.indptr) > 0
        touched = [slab[np.flatnonzero(active[slab.items].any(axis=0))] for slab in block.slabs]

        def near_links() -> Iterator[Links]:
            for part in self._parts(touched, worths[block.span]):
                for first, second, strengths in self._links(*part):
                    near = np.flatnonzero(active[first] | active[second])
                    yield first[near], second[near], strengths[near]

        for links in batched(near_links()):
            product = _laplacian_times(links, mine)
            product = (product.multiply(mine != 0) if masked else product).tocoo()
            yield sparse.csr_array(
                (product.data, (product.row + block.span.start, product.col)), vectors.shape
            )

"""The design: how each entry's strength follows from the parameters. Its worth is exp(strength).

A strength is a sum of terms: the entry's item or its members, its levels, and its effects. Each term gathers
its share from some of the parameters, and scatters what the stages find back to them. So the stages never see
a parameter, and a term never sees the likelihood.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rankspark.core.fields import DIFFERENCES, LEVELS
from rankspark.core.typing import Floats, Ints
from rankspark.numerics.data.ranking_block import RankingBlock
from rankspark.numerics.data.slabs import CACHED_ENTRIES, Slab
from rankspark.numerics.data.sweeps import Piece
from rankspark.numerics.models import kernels
from rankspark.numerics.models.choice_stages import ChoiceStages

_MOST_VALUES = 1 << 18
"""In the grids of one part, however many columns there are."""
_WEAKEST = -300.0
"""Any less, and the square of a worth would leave the range of a float."""


class Term(Protocol):
    """A linear map from parameters to entries. Vectors and totals hold the rows of its span, in columns."""

    def span(self, block: RankingBlock) -> slice:
        """The parameters that it needs for this block."""

    def gather(self, slab: Slab, vectors: Floats) -> Floats:
        """A grid of entries for each column."""

    def scatter(self, slab: Slab, grids: Floats, totals: Floats) -> None:
        """The transpose of `gather`, added to `totals`."""

    def add_diagonal(self, at: ChoiceStages, rates: Floats, totals: Floats) -> None:
        """Add the diagonal of scatter ∘ `at.times` ∘ gather to the one column of `totals`."""

    def shares(self, slab: Slab, grid: Floats) -> tuple[Ints, Floats]:
        """What `scatter` would add: rows of the span (-1 for none) and values.

        The last axis is the slab's.
        """


class _Sums:
    """An entry brings the sum of the parameters that it names."""

    def layers(self, slab: Slab) -> Ints:
        raise NotImplementedError

    def gather(self, slab: Slab, vectors: Floats) -> Floats:
        return kernels.gather_sums(vectors, self.layers(slab))

    def scatter(self, slab: Slab, grids: Floats, totals: Floats) -> None:
        kernels.scatter_sums(grids, self.layers(slab), totals)

    def add_diagonal(self, at: ChoiceStages, rates: Floats, totals: Floats) -> None:
        """Too large for a parameter that several entries of one observation share."""
        self.scatter(at.slab, at.diagonal(rates)[None], totals)

    def shares(self, slab: Slab, grid: Floats) -> tuple[Ints, Floats]:
        layers = self.layers(slab)
        return layers, np.broadcast_to(grid, layers.shape)


@dataclass(frozen=True)
class Members(_Sums):
    """Scores are the first of the parameters."""

    def span(self, block: RankingBlock) -> slice:
        return block.span

    def layers(self, slab: Slab) -> Ints:
        return slab.members


@dataclass(frozen=True)
class OwnItem(Members):
    """The quick case, in which every entry is one item."""

    def gather(self, slab: Slab, vectors: Floats) -> Floats:
        return kernels.gather(vectors, slab.items)

    def scatter(self, slab: Slab, grids: Floats, totals: Floats) -> None:
        kernels.scatter(grids, slab.items, totals)


@dataclass(frozen=True)
class Levels(_Sums):
    start: int
    stop: int

    def span(self, block: RankingBlock) -> slice:
        return slice(self.start, self.stop)

    def layers(self, slab: Slab) -> Ints:
        return slab.carried[LEVELS]


@dataclass(frozen=True)
class Effects:
    """An entry brings its differences from the last entry, each times a coefficient."""

    start: int
    stop: int

    def span(self, block: RankingBlock) -> slice:
        return slice(self.start, self.stop)

    def gather(self, slab: Slab, vectors: Floats) -> Floats:
        grids = np.zeros((vectors.shape[1], *slab.items.shape))
        np.matmul(vectors.T, slab.carried[DIFFERENCES].swapaxes(0, 1), out=grids.swapaxes(0, 1)[:-1])
        return grids

    def scatter(self, slab: Slab, grids: Floats, totals: Floats) -> None:
        totals += (slab.carried[DIFFERENCES].swapaxes(0, 1) @ grids.transpose(1, 2, 0)[:-1]).sum(axis=0)

    def add_diagonal(self, at: ChoiceStages, rates: Floats, totals: Floats) -> None:
        grids = self.gather(at.slab, np.eye(len(totals)))
        totals[:, 0] += np.einsum("epo,epo->e", grids, at.times(rates, grids))

    def shares(self, slab: Slab, grid: Floats) -> tuple[Ints, Floats]:
        values = np.einsum("epo,po->eo", slab.carried[DIFFERENCES], grid[:-1])
        return np.broadcast_to(np.arange(len(values))[:, None], values.shape), values


def _worths(strengths: Floats) -> Floats:
    """Over the strongest entry's, since a sum of terms may be of any size."""
    strengths -= strengths.max(axis=0)
    return np.exp(np.maximum(strengths, _WEAKEST, out=strengths), out=strengths)


@dataclass(frozen=True)
class Design:
    terms: tuple[Term, ...] = (OwnItem(),)

    def stages(
        self, block: RankingBlock, parameters: Floats, *vectors: Floats
    ) -> Iterator[tuple[ChoiceStages, Floats]]:
        """The stages of each part of a block, and the columns of `vectors` as grids of its entries."""
        spans = [term.span(block) for term in self.terms]
        columns = [np.column_stack([each[span] for each in (parameters, *vectors)]) for span in spans]
        columns = [np.ascontiguousarray(own) for own in columns]
        # With one item in each entry, a worth is taken once for the item, and not once for each entry.
        is_one_item = self.terms == (OwnItem(),)
        if is_one_item:
            columns[0][:, 0] = np.exp(parameters[spans[0]])
        for slab in block.cut(min(CACHED_ENTRIES, _MOST_VALUES // columns[0].shape[1])):
            grids, *others = (term.gather(slab, own) for term, own in zip(self.terms, columns, strict=True))
            for other in others:
                grids += other
            yield ChoiceStages(slab, grids[0] if is_one_item else _worths(grids[0])), grids[1:]

    def through(
        self,
        block: RankingBlock,
        parameters: Floats,
        *vectors: Floats,
        work: Callable[[ChoiceStages, Floats], Floats],
        columns: int,
    ) -> Iterator[Piece]:
        """A kernel: gather, let `work` make grids from the stages and the vectors' grids, and scatter."""
        totals = self._zeros(block, columns)
        for at, grids in self.stages(block, parameters, *vectors):
            results = work(at, grids)
            for term, (_, total) in zip(self.terms, totals, strict=True):
                term.scatter(at.slab, results, total)
        yield from totals

    def diagonal(
        self, block: RankingBlock, parameters: Floats, *, rates: Callable[[ChoiceStages], Floats]
    ) -> Iterator[Piece]:
        """A kernel: the diagonal of the matrix that `ChoiceStages.times` applies at these rates."""
        totals = self._zeros(block, 1)
        for at, _ in self.stages(block, parameters):
            for term, (_, total) in zip(self.terms, totals, strict=True):
                term.add_diagonal(at, rates(at), total)
        yield from ((span, total[:, 0]) for span, total in totals)

    def _zeros(self, block: RankingBlock, columns: int) -> list[tuple[slice, Floats]]:
        spans = [term.span(block) for term in self.terms]
        return [(span, np.zeros((span.stop - span.start, columns))) for span in spans]

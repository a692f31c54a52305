"""How well the graph of who met whom mixes, measured in a few passes over blocks of pairs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal

from rankspark.core.typing import Floats
from rankspark.numerics.data.graph import Partition
from rankspark.numerics.data.pair_block import NonAdditive, PairBlock
from rankspark.numerics.data.sweeps import Blocks, Piece, VectorAccumulator

_LANCZOS_STEPS = 8
_EXHAUSTED = 1e-8


def largest_eigenvalue(times: Callable[[Floats], Floats], start: Floats) -> float:
    """Of a symmetric operator, from below, by Lanczos iteration."""
    vector, previous, length = start / np.linalg.norm(start), np.zeros_like(start), 0.0
    diagonal, beside = [], []
    for _ in range(_LANCZOS_STEPS):
        product = times(vector) - length * previous
        diagonal.append(product @ vector)
        product -= diagonal[-1] * vector
        beside.append(length := float(np.linalg.norm(product)))
        if length < _EXHAUSTED:
            break
        previous, vector = vector, product / length
    return float(eigvalsh_tridiagonal(np.array(diagonal), np.array(beside[:-1]))[-1])


def _wins_and_losses(block: PairBlock) -> Iterator[Piece]:
    yield block.winners, np.outer(block.counts.sum(axis=1), [1, 0])
    yield block.losers, np.outer(block.counts.sum(axis=0), [0, 1])


def _opponents(block: PairBlock) -> Iterator[Piece]:
    met = block.counts.copy()
    met.sum_duplicates()
    yield block.winners, np.outer(np.diff(met.indptr), [1, 0])
    yield block.losers, np.outer(np.bincount(met.indices, minlength=met.shape[1]), [0, 1])


def _neighbour_sums(block: PairBlock, vector: Floats) -> Iterator[Piece]:
    yield from block.times(vector)
    yield from block.transposed_times(vector)


@dataclass(frozen=True)
class PairGraph:
    blocks: Blocks
    groups: Partition
    wins: Floats
    losses: Floats

    @classmethod
    def of(cls, blocks: Blocks, groups: Partition) -> Self:
        wins, losses = blocks.sweep(_wins_and_losses, VectorAccumulator(len(groups.labels), 2)).T
        return cls(blocks, groups, wins, losses)

    @property
    def degrees(self) -> Floats:
        return self.wins + self.losses

    def has_opponents(self, enough: int) -> bool:
        """Whether each item beat, or lost to, so many others or else all of its group."""
        found = self.blocks.sweep(NonAdditive(_opponents), VectorAccumulator(len(self.wins), 2)).max(axis=1)
        return bool(np.all(found >= np.minimum(enough, self.groups.per_item(self.groups.sizes - 1))))

    def spectral_gap(self) -> float:
        """Of the random walk among opponents, in the group where it is least. Zero if a group falls apart."""
        groups, roots = self.groups, np.sqrt(self.degrees)

        def deflate(vector: Floats) -> Floats:
            return vector - roots * groups.per_item(groups.sums(roots * vector) / groups.sums(self.degrees))

        def walk(vector: Floats) -> Floats:
            sums = self.blocks.sweep(_neighbour_sums, VectorAccumulator(len(roots)), vector / roots)
            return deflate(sums / roots)

        return 1 - largest_eigenvalue(walk, deflate(np.random.default_rng(0).standard_normal(len(roots))))

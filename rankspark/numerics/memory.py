"""The job's estimators on rankings that fit in memory, for simulations that need thousands of fits."""

from dataclasses import dataclass, replace

import numpy as np

from rankspark.fields import CIRCLE
from rankspark.numerics.graph import Partition, components
from rankspark.numerics.intervals import Errors, standard_errors
from rankspark.numerics.methods import METHODS, MethodName, counting_scores
from rankspark.numerics.pairs import PairBlock
from rankspark.numerics.rankings import RankingBlock
from rankspark.numerics.sandwich import Sandwich
from rankspark.numerics.slabs import Slab
from rankspark.numerics.solver import Solution, solve
from rankspark.numerics.stages import ALL_PAIRS_SIZE
from rankspark.numerics.sweeps import Floats, Ints, LocalBlocks, PassBudget

_MOST_PASSES = 1000


def _seated(rankings: Ints) -> Slab:
    """One circle for each set, from another hash than the job's. A test holds the two to the same law."""
    keys = np.random.default_rng(0).integers(1 << 63, size=int(rankings.max()) + 1, dtype=np.uint64)[rankings]
    mixed = (keys ^ keys.sum(axis=1, keepdims=True)) * np.uint64(0x9E3779B97F4A7C15)
    return replace(Slab.of(rankings), carried={CIRCLE: np.argsort(mixed, axis=1).T})


def neighbour_counts(rankings: Ints, items: int) -> PairBlock:
    slab = _seated(rankings)
    circle = slab.carried[CIRCLE]
    seats, nexts = (ends[: 1 if slab.size == 2 else None] for ends in (circle, np.roll(circle, 1, 0)))
    winners, losers = (
        np.take_along_axis(slab.items, pick(seats, nexts), axis=0).ravel()
        for pick in (np.minimum, np.maximum)
    )
    return PairBlock.of(items, winners, losers, np.ones(len(winners)))


@dataclass
class MemoryFit:
    """Fits complete rankings: one in each row, best first, of items numbered from zero."""

    rankings: Ints
    items: int
    method: MethodName = "rank-centrality"
    prior: float = 0.5
    tolerance: float = 1e-6

    def __post_init__(self) -> None:
        self._everyone = Partition.whole(self.items)
        method = METHODS[self.method]
        if method.reads_pairs:
            self.blocks = LocalBlocks([neighbour_counts(self.rankings, self.items)])
        else:
            self.blocks = LocalBlocks([RankingBlock.of([Slab.of(self.rankings)])])
        if method.model is None:
            self.solution = Solution(counting_scores(self.blocks, self.items, self.prior))
            return
        budget = PassBudget(self.blocks, _MOST_PASSES)
        self._model = method.model.of(self.blocks, self.items, self.prior, "circular")
        self._components = components(self.blocks, self._everyone)
        self.solution = solve(self._model, self._components, tolerance=self.tolerance, budget=budget)

    @property
    def scores(self) -> Floats:
        return self._everyone.centred(self.solution.scores)

    def errors(self, top_k: int) -> Errors:
        observations = LocalBlocks([RankingBlock.of([_seated(self.rankings)])])
        return standard_errors(
            Sandwich(self._model, observations, self.solution, self._components),
            self._everyone,
            ranked=np.ones(self.items, bool),
            top_k=top_k,
            anchors=np.empty(0, np.intp),
            appearances=np.bincount(self.rankings.ravel(), minlength=self.items),
            all_pairs_listable=self.rankings.shape[1] <= ALL_PAIRS_SIZE,
        )

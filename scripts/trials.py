"""Seeded trials of the job's estimators, with K items at worth 1 and the rest at 1 - gap."""

from typing import NamedTuple

import numpy as np

from rankspark.numerics.memory import MemoryFit, Method
from rankspark.numerics.sampling import World
from rankspark.numerics.sweeps import Floats
from rankspark.planning.budget import plan

METHODS: tuple[Method, ...] = ("rank-centrality", "mle", "counting")
_TIE = 1e-6
"""Closer scores share a rank, so they do not separate the top from the rest."""


class Case(NamedTuple):
    items: int
    size: int
    top_k: int
    gap: float
    confidence: float = 0.95

    def world(self, seed: int) -> World:
        return World(self.items, self.size, top_k=self.top_k, gap=self.gap, seed=seed)


def fitted(world: World, method: Method, observations: int) -> Floats:
    rankings = world.rankings(observations, np.random.default_rng([world.seed, observations]))
    return MemoryFit(rankings, world.items, method).scores


def separations(case: Case, method: Method, observations: int, trials: int) -> tuple[Floats, Floats]:
    """In each trial, the lead of the worst top item over the best of the rest, and that of mean over mean."""
    leads = []
    for seed in range(trials):
        world = case.world(seed)  # a new seed also moves the top items round the circles
        scores, top = fitted(world, method, observations), world.scores > 0
        leads.append((scores[top].min() - scores[~top].max(), scores[top].mean() - scores[~top].mean()))
    narrowest, average = np.transpose(leads)
    return narrowest, average


def success_rate(case: Case, method: Method, observations: int, trials: int) -> float:
    return float(np.mean(separations(case, method, max(observations, 1), trials)[0] > _TIE))


def measured_need(case: Case, method: Method, trials: int) -> float:
    """The number of observations at which the top K is right with chance `case.confidence`.

    There, the matching quantile of the narrowest lead is zero. It falls short of the average lead by noise
    that shrinks as 1/√N, so a batch of trials at a nearby N tells where that is. The plan is only a start.
    """
    need = plan(*case, method=method).observations * 2 / 3
    for batch in (max(trials // 5, 10), trials):
        narrowest, average = separations(case, method, round(need), batch)
        need = round(need) * (1 - np.quantile(narrowest, 1 - case.confidence) / average.mean()) ** 2
    return float(need)

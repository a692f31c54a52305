"""Measure how often 95% intervals hold the true score, and how often a verdict is wrong. Needs no Spark.

Run as `python -m scripts.interval_coverage`. It fails if a figure misses its target.
"""

import sys
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from rankspark.numerics.graph import Partition
from rankspark.numerics.intervals import rank_intervals
from rankspark.numerics.memory import MemoryFit
from rankspark.numerics.methods import MethodName
from rankspark.numerics.sampling import Graph, World

METHODS: tuple[MethodName, ...] = ("rank-centrality", "mle")
GRAPHS: tuple[Graph, ...] = ("uniform", "zipf")
CONFIDENCE, TOP_K = 0.95, 10


class Design(NamedTuple):
    items: int
    size: int
    observations: int
    runs: int


DESIGNS = (
    Design(100, 2, 10_000, 200),
    Design(100, 5, 4_000, 200),
    Design(100, 10, 2_000, 100),
    Design(100, 5, 600, 200),
    Design(5_000, 5, 100_000, 5),
)


class Coverage(NamedTuple):
    """Shares: the first three of all items' intervals or verdicts, the last two of runs."""

    covered: float
    thinnest_covered: float
    """Among the quarter of the items that each run saw least."""
    decided: float
    wrong_verdict: float
    wrong_rank_interval: float

    @property
    def on_target(self) -> bool:
        return 0.93 <= self.covered <= 0.97 and self.wrong_verdict <= 1 - CONFIDENCE


def _one_run(design: Design, graph: Graph, method: MethodName, seed: int) -> Coverage:
    world = World(design.items, design.size, graph, seed=seed)
    rankings = world.rankings(design.observations, np.random.default_rng([seed, 2]))
    # As in the job, an item that the log never names is not on the board.
    seen, numbers, appearances = np.unique(rankings, return_inverse=True, return_counts=True)
    truth = world.scores[seen] - world.scores[seen].mean()
    fit = MemoryFit(numbers.reshape(rankings.shape), len(seen), method)
    errors = fit.errors(TOP_K).centred

    covered = np.abs(fit.scores - truth) <= ndtri((1 + CONFIDENCE) / 2) * errors
    everyone, ranked = Partition.whole(len(seen)), np.ones(len(seen), bool)
    best, worst = rank_intervals(fit.scores, errors, everyone, ranked, CONFIDENCE)
    ranks = np.argsort(np.argsort(-truth)) + 1
    surely_in, surely_out = worst <= TOP_K, best > TOP_K
    return Coverage(
        covered=float(covered.mean()),
        thinnest_covered=float(covered[np.argsort(appearances, kind="stable")[: len(seen) // 4]].mean()),
        decided=float(np.mean(surely_in | surely_out)),
        wrong_verdict=float(np.any(np.where(ranks <= TOP_K, surely_out, surely_in))),
        wrong_rank_interval=float(np.any((ranks < best) | (ranks > worst))),
    )


def measure(design: Design, graph: Graph, method: MethodName) -> Coverage:
    """Each run draws new standard normal scores and a new log, and fits with the default prior."""
    return Coverage(*np.mean([_one_run(design, graph, method, seed) for seed in range(design.runs)], axis=0))


def main() -> int:
    print(
        "| Items | M | Observations | Runs | Popularity | Method | Covered | Thinnest quarter "
        "| Items decided | Runs with a wrong verdict | Runs with a wrong rank interval |"
    )
    print("|---" * 11 + "|")
    misses = 0
    for design in DESIGNS:
        for graph in GRAPHS:
            for method in METHODS:
                found = measure(design, graph, method)
                cells = [*(f"{n:,}" for n in design), graph, method, *(f"{share:.1%}" for share in found)]
                print(f"| {' | '.join(cells)} |{'' if found.on_target else ' MISS'}", flush=True)
                misses += not found.on_target
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())

"""Small logs for tests, as lists of tiers (see reference.py), and ways to hand them to rankspark."""

import numpy as np
import pytest


def drawn(seed, items=12, count=150, sizes=(2, 7), ties=False):
    """Plackett-Luce observations of mixed sizes. With `ties`, some items tie and some are unranked."""
    random = np.random.default_rng(seed)
    scores, observations = random.normal(size=items), []
    for _ in range(count):
        members = random.choice(items, random.integers(*sizes), replace=False)
        order = members[np.argsort(-(scores[members] + random.gumbel(size=len(members))))]
        cuts = [at for at in range(1, len(order)) if not ties or random.random() < 0.6] or [1]
        observations.append([[f"i{item}" for item in tier] for tier in np.split(order, cuts)])
    return observations


def written(tiers):
    return ">".join("=".join(tier) for tier in tiers)


def frame_of(spark, rankings, **columns):
    """A DataFrame of observations, or of text such as A>B=C. It is made in the JVM, which is quicker."""
    import pandas as pd

    texts = [ranking if isinstance(ranking, str) else written(ranking) for ranking in rankings]
    return spark.createDataFrame(pd.DataFrame({"ranking": texts, **columns}))


def csv_of(rankings, **columns):
    texts = [ranking if isinstance(ranking, str) else written(ranking) for ranking in rankings]
    rows = [("ranking", *columns), *zip(texts, *columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def scores_of(board, column="score"):
    return {row["item"]: row[column] for row in board.scores.collect()}


def close_to(expected, within=1e-6):
    return pytest.approx(expected, abs=within, rel=0)

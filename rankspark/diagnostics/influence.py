"""Say so when one voter holds up an item's place."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from rankspark.core import fields
from rankspark.core.findings import Finding, Remedy
from rankspark.core.typing import Floats, Ints
from rankspark.dataset.dataset import Dataset
from rankspark.dataset.selection import Selection
from rankspark.fitting.problem import Problem
from rankspark.numerics.data.ranks import places_within
from rankspark.numerics.data.sweeps import Sum
from rankspark.numerics.estimators.fit import Estimate
from rankspark.numerics.inference.cluster_robust import voter_influence
from rankspark.numerics.models.item_information import ItemInformation
from rankspark.numerics.models.plackett_luce import MaximumLikelihood

_ERRORS = 2.0
"""A smaller shift, in the score's own errors, is no more than any voter's luck."""
_TRIED = 200
"""So many of the best placed items that a voter moves are tried for a change of rank."""


def _votes(batches: Iterable[pa.RecordBatch], selection: Selection, key: int) -> Iterator[Counter[str]]:
    for selected in map(selection.of, selection.chunks(batches)):
        if (theirs := selected.chunk.numbers(fields.VOTER_KEY) == key).any():
            yield Counter(
                {selected.chunk[fields.VOTER][theirs.argmax()].as_py(): int(selected.count @ theirs)}
            )


def _voter(dataset: Dataset, key: int) -> tuple[str, int]:
    """The name behind a key, and how many observations have it."""
    votes = dataset.chunks.reduce(partial(_votes, selection=dataset.selection, key=key), Sum())
    return votes.most_common(1)[0]


def _rank_without(item: int, shift: float, scores: Floats, ranks: Ints, groups: Ints) -> int:
    rivals = (groups == groups[item]) & (ranks > 0)
    rivals[item] = False
    return 1 + int(np.count_nonzero(scores[rivals] > scores[item] - shift))


def check_voters(problem: Problem, estimate: Estimate, ranks: Ints, places: int) -> Iterator[Finding]:
    """A warning if that touches the first `places`, and otherwise a note."""
    model, point, items = estimate.model, estimate.solution.scores, problem.items
    assert isinstance(model, MaximumLikelihood)
    evidence, scores = ItemInformation.of(problem.blocks, point, model.design), point[: len(items)]
    hessian_diagonal = evidence.information + model.prior.curvature(point).diagonal
    variances = evidence.variance + model.prior.variance(point).diagonal
    errors = (np.sqrt(variances) / hessian_diagonal)[: len(items)]
    found = voter_influence(
        problem.blocks, model.design, point, hessian_diagonal, np.where(ranks > 0, _ERRORS * errors, np.inf)
    )
    moved = np.flatnonzero(found.shifts)
    best_places = places_within(items.groups, np.minimum(-scores, found.shifts - scores))
    changes = [
        (int(item), other)
        for item in moved[np.argsort(best_places[moved], kind="stable")[:_TRIED]]
        if (other := _rank_without(item, found.shifts[item], scores, ranks, items.groups.labels))
        != ranks[item]
    ]
    if not changes:
        return
    touching = [(item, other) for item, other in changes if min(ranks[item], other) <= places]
    item, other = max(
        touching or changes, key=lambda change: abs(found.shifts[change[0]]) / errors[change[0]]
    )
    name, votes = _voter(problem.dataset, int(found.voters[item]))
    counted = min(votes, problem.settings.max_per_voter or votes)
    enough = max(1, int(float(f"{counted * errors[item] / abs(found.shifts[item]) / 2:.1g}")))
    more = len(touching or changes) - 1
    yield Finding(
        "voter-influence",
        "warning" if touching else "note",
        "One voter holds {direction} {item:id}{where}: without their {votes:,} observations, "
        "its rank would be about {other:,} and not {rank:,}.{more}",
        {
            "direction": "up" if other > ranks[item] else "down",
            "item": items.ids[item].as_py(),
            "where": f" in {items.group_name(items.groups.labels[item])}" if items.group_values else "",
            "votes": votes,
            "other": other,
            "rank": int(ranks[item]),
            "more": f" Single voters also move {more:,} more." if more else "",
            "voter": name,
        },
        (Remedy({"max_per_voter": enough}, "to limit each voter's weight"),),
        detail="The voter is {voter:id}.",
    )

"""The table of scores: one row for each item, best first within its group."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import ndtri

from rankspark.blocks.chunks import group_keys
from rankspark.job.items import Items
from rankspark.numerics.graph import Partition
from rankspark.numerics.intervals import Errors, places_within, rank_intervals
from rankspark.numerics.sweeps import Flags, Floats, Ints

COLUMNS = (
    *("rank", "item", "score", "worth", "observations", "component", "elo"),
    *(
        "se",
        "score_low",
        "score_high",
        "rank_low",
        "rank_high",
        "verdict",
        "se_exact",
        "previous_rank",
        "last_seen",
    ),
)
_DECIMALS = 6


def score_columns(items: Items, centred: Floats, anchors: Ints, components: Partition) -> dict[str, Any]:
    groups = items.groups
    origins = np.zeros(len(groups))
    origins[groups.labels[anchors]] = centred[anchors]
    worths = np.exp(centred - groups.per_item(centred[groups.largest(centred)]))
    their_groups = np.empty(len(components), np.intp)
    their_groups[components.labels] = groups.labels
    return {
        "item": items.ids,
        "score": centred - groups.per_item(origins),
        "worth": worths / groups.per_item(groups.sums(worths)),
        "observations": items.observations.astype(np.int64),
        "component": places_within(Partition(their_groups), -components.sizes.astype(float))[
            components.labels
        ],
    }


def elo(scores: Floats) -> Floats:
    return 1000 + 400 * scores / np.log(10)


def interval_columns(
    scores: Floats, errors: Errors, groups: Partition, ranked: Flags, top_k: int, confidence: float
) -> dict[str, Any]:
    margins = -ndtri((1 - confidence) / 2) * errors.reported
    # Ranks do not depend on the anchor, so neither may their intervals.
    best, worst = rank_intervals(scores, errors.centred, groups, ranked, confidence)
    verdicts = pa.array(["undecided", "in", "out"]).take(
        pa.array((worst <= top_k) + 2 * (best > top_k), mask=~ranked)
    )
    return {
        "se": errors.reported,
        "score_low": scores - margins,
        "score_high": scores + margins,
        "rank_low": pa.array(best, pa.int64(), mask=~ranked),
        "rank_high": pa.array(worst, pa.int64(), mask=~ranked),
        "verdict": verdicts,
        "se_exact": errors.exact,
    }


def _run_starts(*keys: Any) -> Ints:
    """For each position, where its run of equal keys starts."""
    is_start = np.r_[True, np.any([key[1:] != key[:-1] for key in keys], axis=0)]
    return np.maximum.accumulate(np.where(is_start, np.arange(len(is_start)), 0))


def ranked_table(items: Items, columns: Mapping[str, Any], ranked: Flags) -> pa.Table:
    """Scores that are equal to six decimals share a rank, and are listed by id."""
    rounded, groups = columns["score"].round(_DECIMALS), items.groups.labels
    by_id = pc.sort_indices(items.ids).to_numpy().astype(np.intp)
    order = by_id[np.lexsort((-rounded[by_id], ~ranked[by_id], groups[by_id]))]
    groups = groups[order]
    ranks = _run_starts(groups, rounded[order]) - _run_starts(groups) + 1
    rows = pa.table({name: columns[name] for name in COLUMNS if name in columns}).take(order)
    return pa.table(
        {name: values.take(groups) for name, values in items.group_values.items()}
        | {"rank": pa.array(ranks, pa.int64(), mask=~ranked[order])}
        | dict(zip(rows.column_names, rows.columns, strict=True))
    )


def top_rows(scores: pa.Table, group_columns: Sequence[str], top_k: int | str) -> pa.Table:
    """The board: each group's first K rows, of those that have a rank."""
    if isinstance(top_k, int | np.integer) and not group_columns:
        scores = scores.slice(0, min(top_k, len(scores)))
    elif isinstance(top_k, int | np.integer):
        values = [scores[name].combine_chunks() for name in group_columns]
        groups = group_keys(pa.StructArray.from_arrays(values, list(group_columns)))[0]
        scores = scores.filter(np.arange(len(groups)) - _run_starts(groups) < top_k)
    return scores.filter(pc.is_valid(scores["rank"]))

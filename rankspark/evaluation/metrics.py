"""How well scores predict held-out observations. Runs on the executors."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from rankspark.blocks.chunks import unpack
from rankspark.blocks.selection import Selected, Selection, numbers
from rankspark.blocks.tasks import numbered
from rankspark.numerics.slabs import Slab, slabs_of
from rankspark.numerics.stages import Stages
from rankspark.numerics.sweeps import Floats, Ints

_MOST_SHIFTS = 128


def _among_seen(selected: Selected, numbering: Ints) -> tuple[list[Slab], int]:
    """The observations without their unseen items, and how many still say something.

    Under Plackett-Luce, taking items out does not change the law of the others' order.
    """
    items, sizes, places = numbering[selected.items], selected.sizes, selected.places()
    places = np.arange(len(items), dtype=float) if places is None else places
    seen, owners = items >= 0, np.repeat(np.arange(len(sizes)), sizes)
    left = np.bincount(owners[seen], minlength=len(sizes))
    stops, seen_places = np.cumsum(left), np.r_[places[seen], 0]
    is_ordered = seen_places[stops - left] < seen_places[stops - 1]
    usable = (left >= 2) & (is_ordered | (sizes == 2))
    kept = seen & usable[owners]
    slabs = slabs_of(items[kept], left[usable], places[kept], selected.count[usable], selected.weight[usable])
    return list(slabs), int(selected.count[usable].sum())


def _accuracy(slab: Slab, scores: Floats) -> tuple[float, float]:
    """The weight of the decided pairs that the scores get right, and of all of them. Equal scores get half.

    An observation's pairs together weigh as much as under `full` breaking. Past 129 items, they are sampled.
    """
    values, tiers = scores.round(6)[slab.items], slab.tier_bounds()[0]
    shifts = np.unique(np.linspace(1, slab.size - 1, _MOST_SHIFTS).round().astype(int))
    right = decided = 0.0
    for shift in shifts:
        ahead = tiers < np.roll(tiers, shift, axis=0)
        leads = np.sign(values - np.roll(values, shift, axis=0))
        right += (ahead * (leads + 1) / 2).sum(axis=0) @ slab.weight
        decided += ahead.sum(axis=0) @ slab.weight
    share = 1 if slab.size == 2 else 2 / len(shifts)
    return right * share, decided * share


def held_out_totals(
    batches: Iterable[pa.RecordBatch],
    selection: Selection,
    keys: Callable[[], pa.Array],
    candidates: Sequence[Callable[[], Floats]],
) -> Iterator[Counter[tuple[str, int]]]:
    """Positive sums, by their name and the candidate's number."""
    for chunk in unpack(batches):
        selected = selection.of(chunk)
        if not len(selected.rows):
            continue
        slabs, scored = _among_seen(selected, numbered(chunk.keys["key"], keys()))
        totals: Any = Counter({("scored", 0): scored})
        for number, scores in enumerate(candidate() for candidate in candidates):
            worths = np.exp(scores)
            for slab in (part for whole in slabs for part in whole.cut()):
                # slabs_of splits a draw into half a win each, so a draw is half right whatever the scores.
                right, decided = _accuracy(slab, scores)
                totals["loss", number] -= Stages(slab, worths).log_likelihoods() @ slab.weight
                totals["weight", number] += slab.weight.sum()
                totals["right", number] += right
                totals["decided", number] += decided
        yield totals


def time_histogram(batches: Iterable[pa.RecordBatch], selection: Selection, edges: Ints) -> Iterator[Floats]:
    """The observations from each edge up to the next."""
    for selected in (selection.of(chunk) for chunk in unpack(batches)):
        bins = np.searchsorted(edges, numbers(selected.rows, "time", 0), side="right") - 1
        yield np.bincount(bins, selected.count, len(edges)).astype(float)


def against_truth(scores: Floats, truth: Floats, top_k: int) -> dict[str, float]:
    """The paper's relative errors of the worths, and the share of the top K that belongs there."""
    fitted, true = (np.exp(values) / np.exp(values).sum() for values in (scores, truth))
    top_k = min(top_k, len(truth))
    return {
        "linf_error": float(np.abs(fitted - true).max() / true.max()),
        "l2_error": float(np.linalg.norm(fitted - true) / np.linalg.norm(true)),
        "top_k_recovery": float(
            np.mean(truth[np.argsort(-scores, kind="stable")[:top_k]] >= np.sort(truth)[-top_k])
        ),
    }

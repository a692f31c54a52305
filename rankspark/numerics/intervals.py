"""Standard errors for every item, and rank intervals that hold together."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from rankspark.numerics.graph import Partition
from rankspark.numerics.sandwich import Sandwich
from rankspark.numerics.sweeps import Flags, Floats, Ints

_FLOATS_PER_SOLVE = 3_000_000
_EXACT_WORK = 100_000_000
"""Entries of the log times contrasts that may be spent beyond the top K and as many contenders."""
_MOST_EXACT = 2_000
_SENTINELS = 8
_LOCAL_FROM = 20_000
_LOCAL_APPEARANCES = 2_000


@dataclass(frozen=True)
class Errors:
    centred: Floats
    """Standard errors of scores that are centred in their group."""
    reported: Floats
    """The same, but against the anchor in groups that have one."""
    exact: Flags


def places_within(groups: Partition, keys: Floats) -> Ints:
    """Each item's place in its group, from zero, by ascending key."""
    order = np.lexsort((keys, groups.labels))
    places = np.empty(len(keys), np.intp)
    places[order] = np.arange(len(keys)) - (np.cumsum(groups.sizes) - groups.sizes)[groups.labels[order]]
    return places


def rank_intervals(
    scores: Floats, errors: Floats, groups: Partition, ranked: Flags, confidence: float
) -> tuple[Ints, Ints]:
    """The best and worst rank of each ranked item, if all scores lie in their Bonferroni intervals."""
    rivals = np.maximum(groups.sums(ranked.astype(float)), 1)
    margins = errors * groups.per_item(-ndtri((1 - confidence) / (2 * rivals)))
    labels = np.where(ranked, groups.labels, -1)
    # Complex numbers sort by their real part first: here, the group.
    lows, highs = labels + 1j * (scores - margins), labels + 1j * (scores + margins)
    starts = (
        np.count_nonzero(~ranked) + np.r_[0, np.cumsum(np.bincount(labels[ranked], minlength=len(groups)))]
    )
    surely_ahead = starts[labels + 1] - np.searchsorted(np.sort(lows), highs, side="right")
    perhaps_ahead = starts[labels + 1] - np.searchsorted(np.sort(highs), lows, side="left")
    return surely_ahead + 1, perhaps_ahead


def _contenders(
    scores: Floats, rough: Floats, groups: Partition, ranked: Flags, top_k: int, entries: int
) -> Flags:
    """The top K, and as many of the items closest to it as can be afforded."""
    places = places_within(groups, np.where(ranked, -scores, np.inf))
    last_in = places == groups.per_item(np.minimum(top_k, groups.sizes) - 1)
    boundary = groups.per_item(groups.sums(scores * last_in))
    shortfall = np.where(ranked, (boundary - scores) / rough, np.inf)
    affordable = _EXACT_WORK // (entries + 20 * len(scores))
    budget = min(max(2 * top_k, affordable), _MOST_EXACT)
    return places_within(groups, np.where(places < top_k, places - 1e18, shortfall)) < budget


def _fitted_excess(excess: Floats, sentinels: Flags, places: Ints, groups: Partition) -> Floats:
    """What the other scores' uncertainty adds to each item's variance, judged from the sentinels.

    Along a ladder, it grows with the square of the distance from the middle. Elsewhere it is about level.
    """

    def mean(values: Floats) -> Floats:
        return groups.per_item(groups.sums(values * sentinels) / groups.sums(sentinels.astype(float)))

    remoteness = ((places + 0.5) / groups.per_item(groups.sizes) - 0.5) ** 2
    remoteness -= mean(remoteness)
    slope = np.maximum(mean(remoteness * excess), 0) / (mean(remoteness**2) + 1e-12)
    return np.maximum(mean(excess) + slope * remoteness, 0)


def standard_errors(
    sandwich: Sandwich,
    groups: Partition,
    *,
    ranked: Flags,
    top_k: int,
    anchors: Ints,
    appearances: Ints,
    all_pairs_listable: bool,
) -> Errors:
    """Exact for the top K and its closest contenders, and for all items if the log is small.

    `appearances` counts each item's observations; `anchors` holds at most one item for each group.
    """
    scores, own = sandwich.solution.scores, sandwich.own_variances
    places, spacing = (
        places_within(groups, -scores),
        groups.per_item(np.maximum(groups.sizes // _SENTINELS, 1)),
    )
    sentinels = places % spacing == spacing // 2
    exact = sentinels | _contenders(scores, np.sqrt(own), groups, ranked, top_k, int(appearances.sum()))
    exact[anchors] = True
    variances, with_anchor = own.copy(), np.zeros(len(own))

    anchor_effect, anchor_variance = np.zeros((len(own), 1)), np.zeros(len(groups))
    if len(anchors):
        influence = sandwich.influences(_contrasts(anchors, np.zeros_like(anchors), groups))
        anchor_effect = sandwich.variance.times(influence)
        anchor_variance = groups.sums((influence * anchor_effect)[:, 0])

    pending = exact.copy()
    local = np.flatnonzero(
        exact & (appearances <= _LOCAL_APPEARANCES) & (groups.sizes >= _LOCAL_FROM)[groups.labels]
    )
    if len(local) and all_pairs_listable and sandwich.solution.mixes_well:
        influences, accurate = sandwich.local_influences(local, groups)
        variances[local] = sandwich.variance.energies(influences)
        with_anchor[local] = anchor_effect[:, 0] @ influences
        pending[local[accurate]] = False

    # Groups are disjoint, so one column carries a contrast for each of them.
    columns = places_within(groups, -pending.astype(float))
    width = max(8, _FLOATS_PER_SOLVE // len(own))
    for first in range(0, columns[pending].max(initial=-1) + 1, width):
        batch = np.flatnonzero(pending & (columns >= first) & (columns < first + width))
        influences = sandwich.influences(_contrasts(batch, columns[batch] - first, groups))
        own_sums = groups.labels[batch], columns[batch] - first
        variances[batch] = groups.sums(influences * sandwich.variance.times(influences))[own_sums]
        with_anchor[batch] = groups.sums(influences * anchor_effect)[own_sums]

    variances = np.where(exact, variances, own + _fitted_excess(variances - own, sentinels, places, groups))
    anchored = variances - 2 * with_anchor + groups.per_item(anchor_variance)
    anchored[anchors] = 0
    return Errors(np.sqrt(np.maximum(variances, 0)), np.sqrt(np.maximum(anchored, 0)), exact)


def _contrasts(items: Ints, columns: Ints, groups: Partition) -> Floats:
    """Each item's score minus its group's mean."""
    means = np.zeros((len(groups), columns.max() + 1))
    means[groups.labels[items], columns] = 1 / groups.sizes[groups.labels[items]]
    contrasts = -means[groups.labels]
    contrasts[items, columns] += 1
    return contrasts

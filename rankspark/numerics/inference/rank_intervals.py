"""Rank ranges that hold together, and each item's chance of belonging in the top K.

Boards that the log allows are sampled, and sorted. An item's range ends at the place whose holder is too far
from it, in errors of *that gap*. So what moves all scores together widens no range. A normal law for each gap
reaches further into the tails than any number of samples could, and the ranges' risks sum to the one allowed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from rankspark.core.typing import Flags, Floats, Ints
from rankspark.numerics.data.graph import Partition
from rankspark.numerics.inference.posterior import Posterior

_SAMPLED_SCORES = 20_000_000
_FEWEST_SAMPLES = 16
_ENOUGH_SAMPLES = 8
"""Beyond the end of a range, for it to be read from the samples alone."""
_ENOUGH_TO_COUNT = 1000
_LEADERS = 10
_EVEN_SHARE = 0.1
"""Of the risk, which all places share alike. The rest favours the leaders, whose ranges people read."""


@dataclass(frozen=True)
class Ranges:
    """Ranks count from one. Items without a rank hold zeros."""

    best: Ints
    worst: Ints
    top_k_chances: Floats


def risks(places: Ints, size: Ints | int, confidence: float) -> Floats:
    """The chance allowed of passing either one end of a range, by place from zero on a board of this size."""

    def dealt(count: Ints | int) -> Floats:
        """To so many places: two thirds evenly to the leaders, and ever less to each that follows."""
        return (
            np.where(count <= _LEADERS, 2 * count / _LEADERS, 3 - (_LEADERS / np.maximum(count, 1)) ** 2) / 3
        )

    by_place = (dealt(places + 1) - dealt(places)) / dealt(size)
    return (1 - confidence) / 2 * ((1 - _EVEN_SHARE) * by_place + _EVEN_SHARE / size)


def _alike_boards(groups: Partition, ranked: Flags) -> Iterator[Ints]:
    """For each number of ranked items, a row of them for each group that has so many."""
    items = np.flatnonzero(ranked)
    sizes = np.bincount(groups.labels[items])[groups.labels[items]]
    order = np.lexsort((groups.labels[items], sizes))
    distinct, starts = np.unique(sizes[order], return_index=True)
    for size, members in zip(distinct, np.split(items[order], starts[1:]), strict=False):
        yield members.reshape(-1, size)


def _white_noise(samples: int, columns: int) -> Floats:
    """Columns that are exactly centred, uncorrelated and of unit variance, so covariances have no luck."""
    noise = np.random.default_rng(0).standard_normal((columns, samples)).T
    return np.linalg.qr(noise - noise.mean(axis=0))[0] * np.sqrt(samples)


class _SampledBoards:
    """Boards of one size. Axes are: board, sample if there is one, and item or place."""

    def __init__(self, posterior: Posterior, members: Ints, common_noise: Floats) -> None:
        self._centres = posterior.centres[members]
        self._deviations = posterior.deviations[members]
        self._boards, self._size = members.shape
        self._count = len(common_noise)
        rows = posterior.covariance.rows_of(members)
        self._in_factor = rows >= 0
        self._loadings = posterior.covariance.loadings[rows[self._in_factor]]
        self._common_noise = common_noise
        own_noise = np.random.default_rng(1).standard_normal((self._boards, self._size, self._count))
        scores = self._centres[..., None] + self._deviations[..., None] * own_noise
        scores[self._in_factor] += self._loadings @ common_noise.T
        self._scores = np.ascontiguousarray(scores.swapaxes(1, 2))

        order = np.argsort(-self._scores, axis=2)
        self._holders = np.take_along_axis(self._scores, order, axis=2)
        """The score at each place."""
        self._sampled_places = np.empty(order.shape, np.int32)
        np.put_along_axis(self._sampled_places, order, np.arange(self._size, dtype=np.int32), axis=2)
        self._holder_means, self._holder_variances = self._holders.mean(axis=1), self._holders.var(axis=1)
        self.places = np.argsort(np.argsort(-self._centres, axis=1, kind="stable"), axis=1)

    @cached_property
    def _variances(self) -> Floats:
        variances = self._deviations**2
        variances[self._in_factor] += (self._loadings**2).sum(axis=1)
        return variances

    @cached_property
    def _covariances(self) -> tuple[Floats, Ints]:
        """Of the factor's items with each place, and every item's row there. Row 0 is of zeros."""
        rows = np.where(self._in_factor, np.cumsum(self._in_factor, axis=1), 0)
        loadings = np.zeros((self._boards, rows.max() + 1, self._loadings.shape[1]))
        loadings[np.nonzero(self._in_factor)[0], rows[self._in_factor]] = self._loadings
        return loadings @ (self._common_noise.T @ self._holders) / self._count, rows

    def _standardised_gaps(self, places: Ints) -> Floats:
        """How far each item is ahead of whoever holds the place given for it, in errors of that gap."""
        boards, (covariances, rows) = np.arange(self._boards)[:, None], self._covariances
        variances = self._variances + self._holder_variances[boards, places]
        variances -= 2 * covariances[boards, rows, places]
        return (self._centres - self._holder_means[boards, places]) / np.sqrt(np.maximum(variances, 1e-200))

    def reach(self, risks: Floats, direction: int) -> Ints:
        """The furthest place that each item may hold: downwards for a direction of 1, and upwards for -1."""
        needed, within = -ndtri(risks), self.places
        beyond = np.full(within.shape, self._size if direction > 0 else -1)
        while (is_open := np.abs(beyond - within) > 1).any():
            middle = np.where(is_open, (within + beyond) // 2, within)
            is_clear = is_open & (direction * self._standardised_gaps(middle) >= needed)
            within, beyond = np.where(is_clear, within, middle), np.where(is_clear, middle, beyond)
        # One wild rival makes a gap far from normal. The samples show that, and suffice for a large risk.
        expected = (risks * self._count).astype(np.intp)
        spared = np.maximum(expected - 1, 0)[:, None]
        ends = self._count - 1 - spared if direction > 0 else spared
        sampled = np.take_along_axis(self._sorted_places, ends, axis=1)[:, 0]
        further = np.maximum if direction > 0 else np.minimum
        return np.where(expected >= _ENOUGH_SAMPLES, sampled, further(within, sampled))

    @cached_property
    def _sorted_places(self) -> Ints:
        return np.sort(self._sampled_places, axis=1)

    def chances(self, top_k: int) -> Floats:
        """An item's own noise is integrated out, so that few samples serve a large board."""
        if top_k >= self._size:
            return np.ones(self._centres.shape)
        is_inside = self._sampled_places < top_k
        rivals = np.where(is_inside, self._holders[..., top_k, None], self._holders[..., top_k - 1, None])
        margins = (self._centres[:, None] - rivals) / (self._deviations[:, None] + 1e-100)
        counted = is_inside.mean(axis=1)
        if self._count < _ENOUGH_TO_COUNT:  # among very many boards: take each gap as normal
            gaps = self._scores - rivals
            counted = ndtr(gaps.mean(axis=1) / (gaps.std(axis=1) + 1e-100))
        return np.where(self._in_factor, counted, ndtr(margins).mean(axis=1))


def rank_ranges(
    posterior: Posterior, groups: Partition, ranked: Flags, top_k: int, confidence: float, most_samples: int
) -> Ranges:
    size, columns = len(ranked), posterior.covariance.loadings.shape[1]
    found = Ranges(np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size))
    count = int(np.clip(_SAMPLED_SCORES // size, max(_FEWEST_SAMPLES, 2 * columns), most_samples))
    common_noise = _white_noise(count, columns)
    for members in _alike_boards(groups, ranked):
        samples = _SampledBoards(posterior, members, common_noise)
        allowed = risks(samples.places, members.shape[1], confidence)
        found.best[members] = samples.reach(allowed, -1) + 1
        found.worst[members] = samples.reach(allowed, 1) + 1
        found.top_k_chances[members] = samples.chances(top_k)
    return found

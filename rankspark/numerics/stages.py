"""The Plackett-Luce likelihood of a slab and its derivatives, in time linear in M.

An observation is a series of stages. At each, one of the items still in the race wins, in proportion to its
worth. Ties follow Efron's rule: when d items tie, each of them is still in the race by 1, (d-1)/d, ..., 1/d
over their d stages.
"""

from collections.abc import Iterator

import numpy as np

from rankspark.numerics.slabs import Slab
from rankspark.numerics.sweeps import Floats, Ints

ALL_PAIRS_SIZE = 12
"""Up to this size, listing all pairs of an observation is the quicker way to use its Hessian."""
_SAMPLED_PARTNERS = 4


def _running_sums(values: Floats) -> Floats:
    """Row p holds the sum of the rows before p; there is one more row than in `values`."""
    sums = np.empty((len(values) + 1, values.shape[1]))
    sums[0] = 0
    if len(values) > values.shape[1] // 8:
        np.cumsum(values, axis=0, out=sums[1:])
    else:  # cumsum is slow down a short axis
        for position, row in enumerate(values):
            np.add(sums[position], row, out=sums[position + 1])
    return sums


def _remaining_sums(values: Floats) -> Floats:
    """Row p holds the sum of the rows from p on."""
    return _running_sums(values[::-1])[::-1]


def _at(values: Floats, positions: Ints) -> Floats:
    return np.take_along_axis(values, positions, axis=0)


class Stages:
    """A slab's stages under given worths. Arrays have the shape of the slab's items."""

    def __init__(self, slab: Slab, worths: Floats) -> None:
        self.slab = slab
        self.worths: Floats = worths.take(slab.items)
        self._tied = slab.tiers is not None
        if self._tied:
            self._starts, self._stops = slab.tier_bounds()
            self._level = self._stops - self._starts
            self._presence = (self._stops - np.arange(slab.size)[:, None]) / self._level
        self.field = self._in_race(self.worths)
        """The total worth in the race at each stage."""

    def _in_race(self, values: Floats) -> Floats:
        """For each stage, the sum of `values` over the items still in the race."""
        sums = _remaining_sums(values)
        if not self._tied:
            return sums[:-1]
        return self._presence * _at(sums, self._starts) + (1 - self._presence) * _at(sums, self._stops)

    def _before_and_during(self, values: Floats, power: int = 1) -> tuple[Floats, Floats]:
        """For each item, the sum of `values` over the stages before its tier, and over its tier's."""
        if not self._tied:
            return _running_sums(values)[:-1], values
        partial = _running_sums(values * self._presence**power)
        return _at(_running_sums(values), self._starts), _at(partial, self._stops) - _at(
            partial, self._starts
        )

    def _faced(self, values: Floats, power: int = 1) -> Floats:
        """For each item, the sum of `values` over the stages that it was in."""
        return np.add(*self._before_and_during(values, power))

    def log_likelihoods(self) -> Floats:
        return (np.log(self.worths / self.field) * self.slab.contested()).sum(axis=0)

    def flows(self) -> tuple[Floats, Floats]:
        """The gradient as gain minus loss: chances overcome in winning, and chances missed in losing."""
        weights = self.slab.contested() * self.slab.weight
        rates = weights / self.field
        before, during = self._before_and_during(rates)
        gain = rates
        gain[:-1] *= self.field[1:]  # the rivals' share, without the cancellation of 1 - p
        if not self._tied:
            return gain, self.worths * before
        own = self.worths * during / self._level
        gain = np.where(self._level > 1, np.maximum(weights - own, 0), gain)
        return gain, self.worths * before + own * (self._level - 1)

    # With a weight for each stage, the rest describe Σ weight · (diag(p) - p pᵀ), where p holds the chances
    # at that stage. It is the information matrix if the weights are the observations' own.

    def times(self, weights: Floats, vector: Floats) -> Floats:
        rates = weights / self.field
        means = self._in_race(self.worths * vector) / self.field
        return self.worths * (vector * self._faced(rates) - self._faced(rates * means))

    def diagonal(self, weights: Floats) -> Floats:
        rates = weights / self.field
        return self.worths * (self._faced(rates) - self.worths * self._faced(rates / self.field, power=2))

    def links(self, weights: Floats, listable: int = ALL_PAIRS_SIZE) -> Iterator[tuple[Ints, Ints, Floats]]:
        """The negated entries above the diagonal: all of them for small M, otherwise a fair sample."""
        curvatures = weights / self.field**2
        leads = self.worths * self._faced(curvatures)
        if self.slab.size > listable:
            yield from self._sampled_links(leads)
            return
        items = self.slab.items
        level_leads = self.worths * self._faced(curvatures, power=2) if self._tied else leads
        for gap in range(1, self.slab.size):
            lead = leads[:-gap]
            if self._tied:
                lead = np.where(self._starts[:-gap] == self._starts[gap:], level_leads[:-gap], lead)
            yield items[:-gap].ravel(), items[gap:].ravel(), (lead * self.worths[gap:]).ravel()

    def _sampled_links(self, leads: Floats) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Entry (i, j) is leads[i] · worths[j]. Each item draws partners ahead and behind in proportion."""
        size = self.slab.size
        ahead, behind = _running_sums(leads), _remaining_sums(self.worths)
        positions = np.broadcast_to(np.arange(size)[:, None], (size, len(self.slab)))
        offsets = np.random.default_rng(0).random(positions[1:].shape)
        for draw in range(_SAMPLED_PARTNERS):
            quantiles = (draw + offsets) / _SAMPLED_PARTNERS
            earlier = np.minimum(_last_below(ahead, quantiles * ahead[1:-1]), positions[:-1])
            later = np.maximum(size - 1 - _last_below(behind[::-1], quantiles * behind[1:-1]), positions[1:])
            for i, j in ((earlier, positions[1:]), (positions[:-1], later)):
                lead, worth = _at(leads, i), _at(self.worths, j)
                draws = _SAMPLED_PARTNERS * (lead / _at(ahead, j) + worth / _at(behind, i + 1))
                ends = (np.take_along_axis(self.slab.items, end, axis=0).ravel() for end in (i, j))
                yield next(ends), next(ends), (lead * worth / draws).ravel()


def _last_below(ascending: Floats, targets: Floats) -> Ints:
    """A binary search down every column at once."""
    found = np.zeros(targets.shape, np.intp)
    for bit in reversed(range(len(ascending).bit_length())):
        further = np.minimum(found + (1 << bit), len(ascending) - 1)
        found = np.where(_at(ascending, further) < targets, further, found)
    return found

"""Directions in which the likelihood rises for ever, because no result ever goes against them.

An *upset*, for some values of the entries, is a stage that was won while a higher value was still in the
risk set. Values without any upset *separate* winners from losers, and their coefficient would be infinite.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from rankspark.core.fields import DIFFERENCES
from rankspark.core.typing import Flags, Floats, Ints
from rankspark.numerics.data.ranking_block import RankingBlock
from rankspark.numerics.data.slabs import Slab
from rankspark.numerics.data.sweeps import Blocks, Piece, VectorAccumulator
from rankspark.numerics.models.design import Design, Effects
from rankspark.numerics.models.parameters import Parameters
from rankspark.numerics.models.plackett_luce import MaximumLikelihood

_NO_UPSET = 1e-4
"""Of the widest gap. The step that is tried also holds what is left of other parameters' steps."""
_INVOLVED = 0.05


class Separated(Exception):
    def __init__(self, parameters: Ints) -> None:
        self.parameters = parameters
        """Those that would grow without end."""


def _largest_upsets(slab: Slab, grids: Floats) -> Floats:
    """For each grid of values, the most by which a rival led the winner of a stage."""
    grids = -grids if slab.is_reversed else grids
    best_in_race = np.maximum.accumulate(grids[:, ::-1], axis=1)[:, ::-1]
    if slab.tiers is not None:
        best_in_race = np.take_along_axis(best_in_race, slab.tiers[None], axis=1)
    return ((best_in_race - grids) * slab.contested()).max(axis=(1, 2))


@dataclass(frozen=True)
class EffectBounds:
    """Of each effect by itself."""

    reaches: Floats
    """Its largest difference between entries. Zero if it is the same for all entries of every observation."""
    separates: Flags


def _bound_effects(block: RankingBlock, *, count: int) -> Iterator[Piece]:
    found, both_ways = np.zeros((3, count)), np.c_[np.eye(count), -np.eye(count)]
    for slab in block.slabs:
        differences = slab.carried[DIFFERENCES]
        found[0] = np.maximum.reduce([found[0], differences.max(axis=(1, 2)), -differences.min(axis=(1, 2))])
        for part in slab.cut():
            if found[1:].all():  # as a rule, after the first few observations
                break
            upsets = _largest_upsets(part, Effects(0, count).gather(part, both_ways))
            found[1:] = np.maximum(found[1:], upsets.reshape(2, count))
    yield slice(0, 3), found


def find_effect_bounds(blocks: Blocks, parameters: Parameters) -> EffectBounds:
    if not (count := parameters.size - parameters.levels.stop):
        return EffectBounds(np.empty(0), np.empty(0, bool))
    reaches, *upsets = blocks.sweep(
        partial(_bound_effects, count=count), VectorAccumulator(3, count, combine=np.maximum)
    )
    return EffectBounds(reaches, ~np.all(upsets, axis=0))


def _upsets_along(
    block: RankingBlock, point: Floats, directions: Floats, *, design: Design
) -> Iterator[Piece]:
    for at, grids in design.stages(block, point, directions):
        yield slice(0, 2), _largest_upsets(at.slab, grids)


def check_direction(
    model: MaximumLikelihood, parameters: Parameters, step: Floats, found: EffectBounds
) -> None:
    """Raises `Separated` if this step has no upset. A parameter that has a prior cannot run away."""
    point = np.zeros(model.size)
    direction = np.where(model.prior_precisions(point) > 0, 0, step)
    if not direction.any():
        return
    kernel, largest = partial(_upsets_along, design=model.design), VectorAccumulator(2, combine=np.maximum)
    upset, widest_gap = model.blocks.sweep(kernel, largest, point, np.c_[direction, -direction])
    if upset >= _NO_UPSET * widest_gap:
        return
    families = (direction[span] - np.median(direction[span]) for span in parameters.families)
    moves = np.abs(np.concatenate([*families, direction[parameters.coefficients] * found.reaches]))
    involved = np.flatnonzero(moves > _INVOLVED * moves.max())
    coefficients = involved[involved >= parameters.levels.stop]
    if len(involved) == len(coefficients) == 1 and not found.separates[involved[0] - parameters.levels.stop]:
        return  # one wild value dwarfs its upsets
    raise Separated(coefficients if len(coefficients) else np.flatnonzero(moves > moves.max() / 2))

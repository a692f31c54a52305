"""How well scores predict held-out observations. Runs on the executors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.special import expit

from rankspark.core import fields
from rankspark.core.fields import TIME
from rankspark.core.typing import Floats, Ints
from rankspark.dataset.categories import overall_keys
from rankspark.dataset.selection import GlobalParameters, Selected, Selection
from rankspark.dataset.vocabulary import Vocabulary
from rankspark.numerics.data.ragged import best_worst_slabs, slabs_of
from rankspark.numerics.data.ranking_block import RankingBlock
from rankspark.numerics.data.slabs import Slab
from rankspark.numerics.models.choice_stages import ChoiceStages
from rankspark.numerics.models.parameters import Parameters

_MOST_SHIFTS = 128
CHANCE_BINS = 5
"""The favourite's chance goes from 50% to 100% in so many steps."""


@dataclass(frozen=True)
class HeldOut:
    """Sums over held-out observations. The arrays have a row for each candidate."""

    scored: int
    weight: float
    square_weight: float
    loss: Floats
    square_weighted_loss: Floats
    products: Floats
    """Of two candidates' losses, by square weight. These give the error of a difference."""
    pairs: Floats
    """For each bin of the favourite's chance: the weight of decided pairs, that chance, and who won."""

    def __add__(self, other: "HeldOut") -> "HeldOut":
        return HeldOut(
            *(own + its for own, its in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    @property
    def log_loss(self) -> Floats:
        return self.loss / self.weight

    @property
    def accuracy(self) -> Floats:
        weight, _, won = self.pairs.sum(axis=2).T
        return won / weight

    @property
    def calibration_error(self) -> Floats:
        """The mean gap, over the bins, between the favourite's chance and how often it won."""
        return np.abs(self.pairs[:, 1] - self.pairs[:, 2]).sum(axis=1) / self.pairs[:, 0].sum(axis=1)

    def difference(self, first: int, second: int) -> tuple[float, float]:
        """Of two candidates' log losses, with its standard error. Their observations are paired."""
        contrast = np.zeros(len(self.loss))
        np.add.at(contrast, [first, second], [1, -1])
        mean = contrast @ self.log_loss
        squares = contrast @ self.products @ contrast - 2 * mean * contrast @ self.square_weighted_loss
        return float(mean), float(
            np.sqrt(np.maximum(squares + mean**2 * self.square_weight, 0)) / self.weight
        )


@dataclass(frozen=True)
class Fitted:
    """What held-out observations are scored against."""

    vocabulary: Vocabulary
    parameters: Parameters
    shared: GlobalParameters
    points: Sequence[Floats]
    """Of each candidate."""


def _among_seen(selected: Selected, vocabulary: Ints, shared: GlobalParameters) -> Iterator[Slab]:
    """The observations that still say something without their unseen items.

    Under Plackett-Luce, taking items out does not change the law of the others' order. A team cannot do
    without a member, so there an unseen one counts as a newcomer, as does an unseen level.
    """
    if selected.teams:
        return selected.slabs(vocabulary, shared, numbered=True)
    items, sizes, places = vocabulary[selected.items], selected.sizes, selected.places()
    places = np.arange(len(items), dtype=float) if places is None else places
    seen, owners = items >= 0, np.repeat(np.arange(len(sizes)), sizes)
    left = np.bincount(owners[seen], minlength=len(sizes))
    stops, seen_places = np.cumsum(left), np.r_[places[seen], 0]
    is_ordered = seen_places[stops - left] < seen_places[stops - 1]
    usable = (left >= 2) & (is_ordered | (sizes == 2))
    kept = seen & usable[owners]
    carried = {
        field: values[..., kept if field.per == "entry" else usable]
        for field, values in selected.carried(shared).items()
    }
    carried[fields.NUMBER] = np.flatnonzero(usable)
    make = best_worst_slabs if fields.BEST_WORST in selected.chunk else slabs_of
    return make(
        items[kept], left[usable], places[kept], selected.count[usable], selected.weight[usable], carried
    )


def _tally_pairs(at: ChoiceStages) -> Floats:
    """As `HeldOut.pairs`. Between equal scores, the favourite wins half.

    An observation's pairs together weigh as much as under `full` breaking. Past 129 items, they are sampled.
    """
    slab, sums = at.slab, np.zeros((3, CHANCE_BINS))
    values, tiers = np.log(at.worths).round(6), slab.tier_bounds()[0]
    shifts = np.unique(np.linspace(1, slab.size - 1, _MOST_SHIFTS).round().astype(int))
    for shift in shifts:
        ahead = tiers < np.roll(tiers, shift, axis=0)
        leads, weights = (values - np.roll(values, shift, axis=0))[ahead], (ahead * slab.weight)[ahead]
        chances = expit(np.abs(leads))
        bins = np.minimum((2 * chances - 1) * CHANCE_BINS, CHANCE_BINS - 1).astype(np.intp)
        sums += [
            np.bincount(bins, weights * each, CHANCE_BINS) for each in (1, chances, (np.sign(leads) + 1) / 2)
        ]
    return sums * (1 if slab.size == 2 else 2 / len(shifts))


def _number_items(keys: pa.Table, fitted: Fitted, selection: Selection) -> Ints:
    """An item that is new to a category has its overall score there."""
    numbers = fitted.vocabulary(keys["key"])
    return (
        np.where(numbers < 0, fitted.vocabulary(overall_keys(keys)), numbers)
        if selection.categories
        else numbers
    )


def held_out_totals(
    batches: Iterable[pa.RecordBatch], selection: Selection, load: Callable[[], Fitted]
) -> Iterator[HeldOut]:
    """Chunks that carry Elo ratings add those as a last candidate."""
    fitted = load()
    for selected in filter(len, map(selection.of, selection.chunks(batches))):
        slabs = list(
            _among_seen(selected, _number_items(selected.chunk.keys, fitted, selection), fitted.shared)
        )
        block, design = RankingBlock(slice(0, fitted.parameters.items), slabs), fitted.parameters.design
        candidates = [(at for at, _ in design.stages(block, point)) for point in fitted.points]
        if fields.RATING in selected.chunk:
            candidates.append(ChoiceStages(slab, np.exp(slab.carried[fields.RATING])) for slab in block.cut())

        count, weights = selected.count, selected.count * selected.weight
        losses = np.zeros((len(candidates), len(selected)))
        pairs = np.zeros((len(candidates), 3, CHANCE_BINS))
        is_scored = np.zeros(len(selected), bool)
        for loss, tally, stages in zip(losses, pairs, candidates, strict=True):
            for at in stages:  # a draw, a share and a best with a worst each come in two parts
                numbers = at.slab.carried[fields.NUMBER]
                np.add.at(loss, numbers, -at.log_likelihoods() * at.slab.weight / weights[numbers])
                tally += _tally_pairs(at)
                is_scored[numbers] = True
        count, weights = count * is_scored, weights * is_scored
        squares = weights * selected.weight
        yield HeldOut(
            *(int(count.sum()), weights.sum(), squares.sum()),
            *(losses @ weights, losses @ squares, losses * squares @ losses.T, pairs),
        )


def time_histogram(batches: Iterable[pa.RecordBatch], selection: Selection, edges: Ints) -> Iterator[Floats]:
    """The observations from each edge up to the next."""
    for selected in (selection.of(chunk) for chunk in selection.chunks(batches)):
        bins = np.searchsorted(edges, selected.chunk.numbers(TIME), side="right") - 1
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

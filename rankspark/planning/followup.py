"""How much more data would settle a run's top K, and which items to compare next.

A top K is settled when every verdict is `in` or `out`: every gap across the boundary is enough of its own
errors wide. More data of the same kind shrinks every error by the same factor.
"""

from dataclasses import dataclass
from math import ceil, isfinite
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import ndtri

from rankspark.core.typing import Flags, Floats, Ints
from rankspark.numerics.data.graph import Partition
from rankspark.numerics.data.ranks import places_within
from rankspark.numerics.estimators.methods import METHODS
from rankspark.numerics.inference.posterior import PAIRS_MARGIN
from rankspark.numerics.inference.rank_intervals import risks
from rankspark.planning.estimates import ErrorSource, Estimates, Facts, floats

_MOST_ITEMS = 10
_MOST_GROUPS = 5
_LONGEST_NAME = 40
_HOPELESS_GROWTH = 100
_LEAST_GROWTH = 0.1
_HALVINGS = 32
_LEAST_CLEARANCE = 1e-12
_CAVEATS = {
    "anchored intervals": "The run's errors are against its anchor; the anchor's share of them is estimated.",
    "counts": "The run has no intervals, so its errors are estimated from the observation counts, as for "
    "unweighted, well-mixed data, and tend to run low. Rank with --intervals for a firmer figure.",
}


@dataclass(frozen=True)
class Advice:
    group: dict[str, Any]
    top_k: int
    confidence: float
    observed: int
    """The group's observations so far."""
    observations: int | None
    """How many more would settle the top K if the scores hold; None if there is a tie at the boundary."""
    compare_next: list[str | int]
    """The items whose side of the boundary is least sure, in that order."""
    ranked: int
    components: int
    """Among the ranked items: only a run of an earlier release has several. Then
    `observations` holds only once they are linked."""
    errors_from: ErrorSource


def advise(
    scores: pa.Table, run: Facts, top_k: int | None = None, confidence: float | None = None
) -> list[Advice]:
    """One piece of advice for each group of a run. `top_k` and `confidence` default to the run's."""
    wanted = run.top_k if top_k is None else top_k
    level = run.confidence if confidence is None else confidence
    if not len(scores):
        return []

    estimates, ranks = Estimates.of(scores, run), floats(scores, "rank")
    groups, ranked = estimates.groups, ~np.isnan(ranks)
    counts = groups.sums(ranked.astype(np.int64)).astype(np.int64)
    places = np.cumsum(ranked) - groups.per_item(np.cumsum(counts) - counts)
    top = ranked & (places <= (len(scores) if wanted == "all" else min(wanted, len(scores))))
    boundary = _Boundary(estimates, top, ranked & ~top)

    tied = boundary.is_tied(ranks)
    clearance = boundary.clearance()
    # Two like errors make a gap's error of √2 times one, and the clearance counts both.
    inside = groups.counts(top)
    needed = -ndtri(risks(inside.astype(np.intp), np.maximum(counts, 1), level)) / np.sqrt(2)
    # Centred errors are negatively correlated, and ranges widen those of a method that reads pairs.
    needed *= np.sqrt(1 + 1 / np.maximum(counts - 1, 1)) * (
        PAIRS_MARGIN if METHODS[run.method].reads_pairs else 1
    )
    more = np.ceil(estimates.observed * ((needed / clearance) ** 2 - 1)).clip(0)
    if "rank_low" in scores.column_names and level == run.confidence:
        # The run's ranges knew how the errors go together, so they have the last word.
        edge = groups.per_item(inside)
        unsure = np.where(top, floats(scores, "rank_high") > edge, floats(scores, "rank_low") <= edge)
        more = np.where(groups.counts(unsure) > 0, np.maximum(more, _LEAST_GROWTH * estimates.observed), 0)

    sureness = boundary.sureness(clearance)
    is_unsure = (sureness < groups.per_item(np.maximum(needed, clearance) * 1.000001)) & groups.per_item(
        tied | (more > 0)
    )
    leaders = _component_leaders(scores, groups, ranked)
    components = np.bincount(groups.labels[leaders], minlength=len(groups))
    links = leaders[components[groups.labels[leaders]] > 1]
    links = links[_places(links, places[links], groups) < _MOST_ITEMS // 2]
    sureness[links], is_unsure[links] = -1, True
    picks = _least_sure(scores["item"], np.flatnonzero(is_unsure), sureness, groups)

    keys = {name: scores[name].take(estimates.starts).to_pylist() for name in run.group_columns}
    return [
        Advice(
            group={name: _plain(values[at]) for name, values in keys.items()},
            top_k=int(counts[at] if wanted == "all" else wanted),
            confidence=float(level),
            observed=int(estimates.observed[at]),
            observations=None if tied[at] else ceil(more[at]),
            compare_next=picks[at],
            ranked=int(counts[at]),
            components=int(components[at]),
            errors_from=estimates.source,
        )
        for at in range(len(groups))
    ]


@dataclass(frozen=True)
class _Boundary:
    """The line between the top and the rest, in every group at once."""

    estimates: Estimates
    top: Flags
    rest: Flags

    def _least(self, side: Flags, values: Floats) -> Floats:
        return np.minimum.reduceat(np.where(side, values, np.inf), self.estimates.starts)

    def _edges(self, widths: Floats) -> tuple[Floats, Floats]:
        """The lowest end in the top and the highest in the rest, of intervals `widths` errors either way."""
        scores = self.estimates.scores
        margins = self.estimates.errors * self.estimates.groups.per_item(widths)
        return self._least(self.top, scores - margins), -self._least(self.rest, -scores - margins)

    def is_tied(self, ranks: Floats) -> Flags:
        return -self._least(self.top, -ranks) == self._least(self.rest, ranks)

    def clearance(self) -> Floats:
        """How many standard errors all intervals can reach either way before the two sides touch."""
        low, high = (np.full(len(self.estimates.groups), end) for end in (_LEAST_CLEARANCE, 100.0))
        for _ in range(_HALVINGS):
            middle = np.sqrt(low * high)
            apart = np.greater(*self._edges(middle))
            low, high = np.where(apart, middle, low), np.where(apart, high, middle)
        return low

    def sureness(self, clearance: Floats) -> Floats:
        """Each ranked item's distance, in its own standard errors, from where the two sides touch."""
        line = self.estimates.groups.per_item(self._edges(clearance)[1])
        distances = np.abs(self.estimates.scores - line) / np.maximum(self.estimates.errors, 1e-100)
        return np.where(self.top | self.rest, distances, np.inf)


def _component_leaders(scores: pa.Table, groups: Partition, ranked: Flags) -> Ints:
    """The row of the best ranked item in each component of each group."""
    rows, components = np.flatnonzero(ranked), scores["component"].to_numpy().astype(np.int64)
    keys = groups.labels * (components.max() + 1) + components
    return rows[np.unique(keys[rows], return_index=True)[1]]


def _places(rows: Ints, keys: Any, groups: Partition) -> Ints:
    """Each row's place among the given rows of its group, from zero."""
    return places_within(Partition(groups.labels[rows]), keys)


def _least_sure(items: pa.ChunkedArray, rows: Ints, sureness: Floats, groups: Partition) -> list[list[Any]]:
    places = _places(rows, sureness[rows].round(6), groups)
    listed = places < _MOST_ITEMS
    rows = rows[listed][np.argsort(places[listed])]
    picks: list[list[Any]] = [[] for _ in range(len(groups))]
    for group, item in zip(groups.labels[rows], items.take(rows).to_pylist(), strict=True):
        picks[group].append(item)
    return picks


def _plain(value: object) -> object:
    """Dates, decimals and the like become text, which JSON can hold."""
    kept = value is None or isinstance(value, str | int) or (isinstance(value, float) and isfinite(value))
    return value if kept else str(value)


def describe(advice: list[Advice]) -> str:
    if not advice:
        return "The run has no items, so there is nothing to settle."
    lines = []
    shown = advice
    if len(advice) > _MOST_GROUPS:
        pending = [one for one in advice if one.observations != 0 or one.components > 1]
        shown = sorted(pending, key=lambda one: one.observations or np.inf)[:_MOST_GROUPS]
        lines.append(f"The top is settled in {len(advice) - len(pending):,} of {len(advice):,} groups.")
        if len(shown) < len(pending):
            lines.append(f"These {len(shown)} need the least; --print json lists them all.")
    for one in shown:
        label = ", ".join(f"{name}={_shown(value)}" for name, value in one.group.items())
        lines.append(f"{label}: {_verdict(one)}" if label else _verdict(one))
        indent = "  " if label else ""
        if one.components > 1:
            lines.append(f"{indent}First link its {one.components:,} components: scores do not compare yet.")
        if one.compare_next:
            names = ", ".join(map(_shown, one.compare_next))
            lines.append(f"{indent}Compare next, with each other and with the rest: {names}.")
    if any(one.observations for one in shown):
        lines.append("This assumes more data of the same kind, and that the scores hold.")
        lines.append("A close gap often proves closer, so collect in rounds and plan again after each.")
    if caveat := _CAVEATS.get(advice[0].errors_from):
        lines.append(caveat)
    return "\n".join(lines)


def _verdict(one: Advice) -> str:
    level = f"at {100 * one.confidence:.10g}% confidence"
    if not one.ranked:
        return "No item has a rank. Lower --min-observations, or collect more."
    if one.ranked <= one.top_k:
        return f"Every ranked item is in the top {one.top_k:,}. Give a smaller --top-k to plan for one."
    if one.observations is None:
        return f"Places {one.top_k:,} and {one.top_k + 1:,} are tied, so the need cannot be estimated."
    if not one.observations:
        looks = "looks" if one.components > 1 else "is"
        return f"The top {one.top_k:,} {looks} settled {level}."
    hopeless = one.observations > _HOPELESS_GROWTH * one.observed
    return (
        f"About {one.observations:,} more observation{'s' * (one.observations > 1)}, "
        f"beside the {one.observed:,} so far, would settle the top {one.top_k:,} {level}."
        + " Its edge is all but tied: another --top-k may need far less."
        * hopeless
    )


def _shown(value: object) -> str:
    """Names come from the log, so they must not steer the terminal."""
    text = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(value))
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"

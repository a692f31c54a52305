"""The top of a board, as the checks of a fit see it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rankspark.core.findings import LISTED, examples
from rankspark.core.typing import Flags, Floats
from rankspark.fitting.leaderboard import LeaderboardBuilder
from rankspark.report.wording import counted

_READ_PLACES = 10
"""What counts as the top under --top-k all."""
_THIN = 10
_THIN_SHARE = 0.02
"""A leader is thin if it has fewer observations than `_THIN`, or than this share of the average leader's."""


@dataclass(frozen=True)
class Leaders:
    board: LeaderboardBuilder

    @cached_property
    def places(self) -> int:
        top_k = self.board.settings.top_k
        return min(_READ_PLACES if top_k == "all" else top_k, len(self.board.ranks))

    @cached_property
    def leads(self) -> Flags:
        return (self.board.ranks > 0) & (self.board.ranks <= self.places)

    @cached_property
    def mean_observations(self) -> Floats:
        """For each item, the mean over its board's leaders."""
        boards = self.board.boards.partition
        totals = boards.sums(self.board.problem.items.observations * self.leads)
        return boards.per_item(totals / np.maximum(boards.counts(self.leads), 1))

    @cached_property
    def thin(self) -> Flags:
        """Leaders that were seen seldom, on a board where others were not."""
        seen, boards = self.board.problem.items.observations, self.board.boards.partition
        enough = np.maximum(_THIN, _THIN_SHARE * self.mean_observations)
        return self.leads & (seen < enough) & (boards.per_item(seen[boards.largest(seen)]) >= _THIN)

    def evidence(self, chosen: Flags) -> dict[str, Any]:
        """`top`; `items`, the best placed of these on the first board that has any; and `where` that is."""
        items, ranks = self.board.problem.items, self.board.ranks
        labels = items.groups.labels
        group = labels[chosen].min()
        numbers = np.flatnonzero(chosen & (labels == group))
        numbers = numbers[np.argsort(ranks[numbers], kind="stable")]
        shown = numbers[:LISTED]
        notes = [f"rank {ranks[at]:,}, {counted(items.observations[at], 'observation')}" for at in shown]
        where = f" in {items.group_name(group)}" if items.group_values else ""
        if others := len(np.unique(labels[chosen])) - 1:
            where += f", and on {counted(others, 'other board')}"
        return {
            "top": "first place" if self.places == 1 else f"the top {self.places:,}",
            "items": examples(items.ids.take(shown).to_pylist(), len(numbers), notes),
            "where": where,
        }

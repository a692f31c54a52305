"""All that a run finds, as it is returned, stored and loaded."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankspark.core.findings import Finding
from rankspark.core.privacy import HiddenNames, public_findings, public_messages, uses_column
from rankspark.core.run import Run
from rankspark.core.typing import Flags, Ints

NO_EFFECTS = pa.schema({"name": pa.string(), "level": pa.string(), "estimate": pa.float64()}).empty_table()
NOTHING_HIDDEN = pa.schema({"item": pa.string()}).empty_table()
_TEXT = pa.large_string()


def board_starts(scores: pa.Table, board_columns: Sequence[str]) -> Ints:
    """For each row, the first row of its board. A board's rows must lie together."""
    starts = np.zeros(len(scores), bool)
    for name in board_columns:
        # Codes make null equal to null, and NaN to NaN, as they are when Spark groups.
        codes = pc.dictionary_encode(scores[name].combine_chunks()).indices.fill_null(-1).to_numpy()
        starts[1:] |= codes[1:] != codes[:-1]
    return np.maximum.accumulate(np.arange(len(scores)) * starts)


def top_rows(scores: pa.Table, board_columns: Sequence[str], top_k: int | str) -> pa.Table:
    """Each board's first K rows, of those that have a rank."""
    if isinstance(top_k, int | np.integer) and len(scores):
        places = np.arange(len(scores)) - board_starts(scores, board_columns)
        scores = scores.filter(places < min(top_k, len(scores)))
    return scores.filter(pc.is_valid(scores["rank"]))


@dataclass(frozen=True)
class Results:
    """A run of format 1 has only its record and its scores."""

    run: Run
    scores: pa.Table
    """Every item, best first within its group."""
    effects: pa.Table = field(default_factory=lambda: NO_EFFECTS)
    newcomers: pa.Table | None = None
    """The group columns, and the `score` that the prior expects of an item that was never seen."""
    aliases: pa.Table | None = None
    """`item` and `alias_of`, as text."""
    errors: pa.Table | None = None
    """With --intervals, for each row of `scores`: `se` of its centred score, and a leader's `loadings`.

    Within a group, the product of two items' loadings is the covariance of their scores.
    """

    hidden: pa.Table | None = None
    """`item`: as text, the ids that --items hides, and their aliases. Earlier releases did not store them."""

    def top(self, top_k: int | None = None) -> pa.Table:
        return top_rows(self.scores, self.run.board_columns, top_k or self.run.settings["top_k"])

    def overall(self) -> "Results":
        """Of a run with categories: as if it had only its overall boards. It has no errors."""
        name, *others = self.run.group_columns

        def keep(table: pa.Table) -> pa.Table:
            return table.filter(table[name].is_null()).drop_columns(name)

        run = replace(self.run, group_columns=others, settings=self.run.settings | {"category": None})
        newcomers = None if self.newcomers is None else keep(self.newcomers)
        return replace(self, run=run, scores=keep(self.scores), newcomers=newcomers, errors=None)

    def public(self) -> "Results":
        """What may be passed around: no hidden item, and no voter or path in the messages.

        It cannot predict. Its settings are whole, so whoever shows one must check it.
        """
        run, scores, names = self.run, self.scores, self.hidden_names
        findings = public_findings(map(Finding.from_json, run.findings), names, run.settings)
        if run.findings:
            run = run.with_findings(list(findings))
        else:
            warnings, notes = (
                public_messages(said, names, run.settings) for said in (run.warnings, run.notes)
            )
            run = replace(run, warnings=warnings, notes=notes)
        if self._is_hidden.any():
            scores = _close_previous_ranks(scores, run.board_columns, self._is_hidden).filter(
                ~self._is_hidden
            )
            groups = board_starts(scores, run.group_columns)
            components = groups * len(self.scores) + scores["component"].to_numpy()
            run = replace(
                run, items=len(scores), groups=len(np.unique(groups)), components=len(np.unique(components))
            )
        return Results(run, scores, self._public_effects(), hidden=NOTHING_HIDDEN)

    @cached_property
    def hidden_names(self) -> HiddenNames:
        """The hidden ids, and the display values that only they have."""
        names = [self.hidden["item"].cast(_TEXT)] if self.hidden else []
        if self._is_hidden.any():
            for name in ("item", *self.run.display_columns):
                column = self.scores[name]
                if name == "item" or column.type in (pa.string(), _TEXT):
                    theirs, others = (column.filter(self._is_hidden == side) for side in (True, False))
                    names.append(theirs.filter(pc.invert(pc.is_in(theirs, others))).cast(_TEXT))
        return HiddenNames(
            pa.chunked_array([chunk for column in names for chunk in column.chunks], _TEXT),
            self.scores["item"].filter(~self._is_hidden) if names else None,
        )

    @cached_property
    def _is_hidden(self) -> Flags:
        if self.hidden is None and self.run.format_version > 1:  # any item without a rank may be hidden
            return self.scores["rank"].is_null().to_numpy()
        if not self.hidden:
            return np.zeros(len(self.scores), bool)
        return pc.is_in(self.scores["item"].cast(_TEXT), self.hidden["item"].cast(_TEXT)).to_numpy()

    def _public_effects(self) -> pa.Table:
        """Without those that name a hidden item, and without the levels of a factor of voters."""
        effects, settings, names = self.effects, self.run.settings, self.hidden_names
        formulas = (settings.get("effect") or {}) | (settings.get("factor") or {})
        private = [
            name
            for name, formula in formulas.items()
            if names.occur_in(f"{name} {formula}", is_prose=True)
            or uses_column(formula, settings.get("voter"))
        ]
        is_private = pc.is_in(effects["name"], pa.array(private, pa.string()))
        if len(names.names):
            levels = effects["level"].cast(_TEXT)
            is_named = pc.and_not(pc.is_in(levels, names.names), pc.utf8_is_decimal(levels)).fill_null(False)
            is_private = pc.or_(is_private, is_named)
        return effects.filter(pc.invert(is_private))


def _close_previous_ranks(scores: pa.Table, board_columns: Sequence[str], is_hidden: Flags) -> pa.Table:
    """As if the hidden items had had no rank then either. A gap would show where they stood."""
    if "previous_rank" not in scores.column_names:
        return scores
    ranks = scores["previous_rank"].fill_null(0).to_numpy()
    offsets = board_starts(scores, board_columns) * (ranks.max() + 1)
    gaps = np.sort((offsets + ranks)[is_hidden & (ranks > 0)])
    above = np.searchsorted(gaps, offsets + ranks) - np.searchsorted(gaps, offsets)
    closed = pa.array(ranks - above, mask=ranks == 0)
    return scores.set_column(scores.column_names.index("previous_rank"), "previous_rank", closed)

"""The boards of many periods: whose scores are drawn through time, and who led when."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankspark.core.results import board_starts
from rankspark.core.run import Run
from rankspark.core.typing import Ints
from rankspark.report.keys import row_keys
from rankspark.report.line_chart import MOST_LINES, LineChart, Moment, Series
from rankspark.report.rows import Scale
from rankspark.report.standings import THIN, label_board
from rankspark.report.wording import day

MOST_BOARDS = 24
MOST_DRAWN_PERIODS = 400
MOST_LISTED_PLACES = 10
MOST_LISTED_PERIODS = 1_200
"""Of all boards together."""
_RESERVED_FOR_NEWEST = 5
"""Lines for the leaders of the last period. Former leaders come next, so that earlier eras are not blank."""
_SHOWN = ("as_of", "rank", "item", "observations", "rank_low", "rank_high")


@dataclass(frozen=True)
class Placed:
    rank: int
    item: object
    value: float | None
    observations: int
    rank_low: int | None = None
    rank_high: int | None = None

    @property
    def is_thin(self) -> bool:
        return self.observations < THIN


@dataclass(frozen=True)
class BoardHistory:
    key: str
    label: list[str]
    periods: int
    line_chart: LineChart
    leaders: list[tuple[date, list[Placed]]]
    """Of the newest periods, from the newest."""


@dataclass(frozen=True)
class History:
    boards: list[BoardHistory]
    all_boards: int
    days: list[date]
    has_merged: bool
    """Whether components were left out, because they later joined a larger one."""


def follow_boards(rows: pa.Table, run: Run, most: int = MOST_BOARDS) -> History:
    """The first `most` boards that ever have a rank. Items without one, hidden or not, play no part."""
    days = sorted(rows["as_of"].unique().to_pylist())
    columns = run.board_columns
    top_k = run.settings["top_k"]
    ranked = rows = rows.filter(rows["rank"].is_valid())
    if columns != run.group_columns and len(rows):
        rows = _number_as_latest(rows, run.group_columns)
    scale = Scale(0 if "elo" in rows.column_names else None)
    plain = rows.select([name for name in _SHOWN if name in rows.column_names])
    plain = plain.append_column("value", rows["elo" if scale.is_elo else "score"])
    codes = _encode(rows, columns)
    firsts = np.unique(codes, return_index=True)[1]
    places = MOST_LISTED_PLACES if top_k == "all" else min(int(top_k), MOST_LISTED_PLACES)
    # Components are listed by their latest numbers, and not in the order in which they appeared.
    if columns != run.group_columns:
        firsts = firsts[
            np.lexsort((rows["component"].to_numpy()[firsts], _encode(rows, columns[:-1])[firsts]))
        ]

    boards = []
    for first in firsts[:most].tolist():
        own, key = plain.filter(codes == codes[first]), rows.select(columns).slice(first, 1)
        leaders = _list_leaders(own, places)
        boards.append(
            BoardHistory(
                key=row_keys(key, columns)[0].as_py() if columns else "",
                label=label_board(key, 0, run.category_column),
                periods=len(leaders),
                line_chart=_chart_leaders(own, days, leaders, scale),
                leaders=leaders[: MOST_LISTED_PERIODS // min(len(firsts), most)],
            )
        )
    return History(boards, len(firsts), days, has_merged=len(rows) < len(ranked))


def _encode(rows: pa.Table, columns: Sequence[str]) -> Ints:
    """A number for each distinct value of these columns, in order of appearance."""
    if not columns:
        return np.zeros(len(rows), np.int64)
    return row_keys(rows, columns).combine_chunks().dictionary_encode().indices.to_numpy()


def _number_as_latest(rows: pa.Table, group_columns: Sequence[str]) -> pa.Table:
    """Each period numbers its components by size. Here one takes the number that its items had last.

    Of several that later joined, the largest is kept.
    """
    items = _encode(rows, [*group_columns, "item"])
    last_rows = np.zeros(items.max() + 1, np.int64)
    np.maximum.at(last_rows, items, np.arange(len(rows)))
    starts, sizes = np.unique(board_starts(rows, ["as_of", *group_columns, "component"]), return_counts=True)
    numbers = rows["component"].to_numpy()[np.maximum.reduceat(last_rows[items], starts)]
    places = board_starts(rows, ["as_of", *group_columns])[starts] * (numbers.max() + 1) + numbers
    is_kept = np.isin(np.arange(len(starts)), np.unique(places, return_index=True)[1])
    rows = rows.set_column(rows.column_names.index("component"), "component", [np.repeat(numbers, sizes)])
    return rows.filter(np.repeat(is_kept, sizes))


def _list_leaders(own: pa.Table, places: int) -> list[tuple[date, list[Placed]]]:
    near_top = own.filter(pc.less_equal(own["rank"], places))
    near_top = near_top.sort_by([("as_of", "descending"), ("rank", "ascending")])
    # A tie can put any number of items at a leading rank.
    ages = -near_top["as_of"].cast(pa.int32()).to_numpy()
    top = near_top.filter(np.arange(len(ages)) - np.searchsorted(ages, ages) < places)
    by_day: dict[date, list[Placed]] = {}
    for row in top.to_pylist():
        by_day.setdefault(row.pop("as_of"), []).append(Placed(**row))
    return list(by_day.items())


def _choose_lines(leaders: Sequence[tuple[date, list[Placed]]]) -> list[object]:
    newest = [placed.item for placed in leaders[0][1]] if leaders else []
    firsts = Counter(top[0].item for _, top in leaders)
    former = [item for item, _ in firsts.most_common()]
    return list(dict.fromkeys([*newest[:_RESERVED_FOR_NEWEST], *former, *newest]))[:MOST_LINES]


def _chart_leaders(
    own: pa.Table, all_days: Sequence[date], leaders: Sequence[tuple[date, list[Placed]]], scale: Scale
) -> LineChart:
    days = [one for one in all_days if leaders[-1][0] <= one <= leaders[0][0]]
    days = days[:: -math.ceil(len(days) / MOST_DRAWN_PERIODS)][::-1]
    by_item: dict[object, dict[date, Placed]] = {item: {} for item in _choose_lines(leaders)}
    for row in own.filter(pc.is_in(own["item"], pa.array(list(by_item), own["item"].type))).to_pylist():
        when = row.pop("as_of")
        by_item[row["item"]][when] = Placed(**row)
    series = [
        Series(
            item,
            places[days[-1]].rank if days[-1] in places else None,
            [places[one].value if one in places else None for one in days],
            [place.rank for place in places.values()],
        )
        for item, places in by_item.items()
    ]
    series = sorted((one for one in series if one.known), key=lambda one: one.rank or math.inf)
    return LineChart([Moment(one.toordinal(), day(one)) for one in days], series, scale)

"""Which leaderboards the page shows, and what is on each."""

import math
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import numpy as np
from scipy.special import expit

from rankspark.report.charts import Axis
from rankspark.report.movers import Movers, movers
from rankspark.report.standings import Row, Standings
from rankspark.run import Run

MOST_BOARDS = 20
MOST_LISTED_GROUPS = 200
MOST_ROWS_ON_A_BOARD = 100
MOST_ROWS_IN_ALL = 300
_RUNNERS_UP = 3
_MOST_DISPLAYED = 6
_ELO_PER_SCORE = 400 / math.log(10)


@dataclass(frozen=True)
class Panel:
    """One group's board, as the page draws it."""

    group: int
    label: list[str]
    items: int
    ranked: int
    length: int
    """The rows of the whole board, of which `rows` may be only the first."""
    rows: list[Row]
    runners_up: list[Row]
    decimals: int
    axis: Axis
    verdicts: dict[str, int] | None
    chances: list[list[float | None]]
    movers: Movers | None

    @property
    def shared_lead(self) -> bool:
        return sum(row["rank"] == 1 for row in self.rows + self.runners_up) > 1


@dataclass(frozen=True)
class Listing:
    """One line for a group."""

    group: int
    label: list[str]
    items: int
    leaders: list[Row]
    """Its first two ranked items, if it has so many."""
    chance: float | None
    """That the first beats the second."""


def panels(run: Run, standings: Standings) -> list[Panel]:
    groups = standings.busiest(MOST_BOARDS)
    return [_panel(run, standings, group, len(groups)) for group in groups]


def listings(standings: Standings) -> list[Listing]:
    listed = []
    for group in standings.busiest(MOST_LISTED_GROUPS):
        start = int(standings.starts[group])
        leaders = standings.rows(range(start, start + min(2, int(standings.ranked[group]))))
        chance = head_to_head(leaders)[0][1] if len(leaders) == 2 else None
        listed.append(Listing(group, standings.label(group), int(standings.sizes[group]), leaders, chance))
    return listed


def head_to_head(leaders: list[Row]) -> list[list[float | None]]:
    """w_i / (w_i + w_j), from a difference of scores that is clipped so as never to round to certainty."""
    return [
        [
            float(expit(np.clip(one["score"] - other["score"], -30, 30)))
            if one is not other and one["component"] == other["component"]
            else None
            for other in leaders
        ]
        for one in leaders
    ]


def _panel(run: Run, standings: Standings, group: int, among: int) -> Panel:
    top_k = None if run.settings["top_k"] == "all" else int(run.settings["top_k"])
    start, ranked = int(standings.starts[group]), int(standings.ranked[group])
    length = min(top_k or ranked, ranked)
    shown = min(length, MOST_ROWS_ON_A_BOARD, MOST_ROWS_IN_ALL // among)
    beyond = min(_RUNNERS_UP, ranked - length) if shown == length else 0
    rows = [_drawn(row, run) for row in standings.rows(range(start, start + shown + beyond))]
    # A board that holds every ranked item has no edge to be on either side of.
    judged = standings.has("verdict") and length < ranked
    decimals = _decimals(rows, 0 if standings.has("elo") else 2)
    leaders, moves = (8, 10) if among <= 4 else (5, 3)
    return Panel(
        group=group,
        label=standings.label(group),
        items=int(standings.sizes[group]),
        ranked=ranked,
        length=length,
        rows=rows[:shown],
        runners_up=rows[shown:],
        decimals=decimals,
        axis=Axis.around((row[end] for row in rows for end in ("low", "value", "high")), 10.0**-decimals),
        verdicts={name: standings.count("verdict", name, group) for name in ("in", "undecided")}
        if judged
        else None,
        chances=head_to_head(rows[: min(shown, leaders)]),
        movers=movers(standings, group, top_k, moves) if run.previous_run else None,
    )


def _decimals(rows: list[Row], usual: int) -> int:
    """Up to two more than usual, since a large log gives close leaders and narrow intervals."""
    steps = [above["value"] - row["value"] for above, row in pairwise(rows) if above["rank"] != row["rank"]]
    margins = [(row["high"] - row["low"]) / 2 for row in rows if None not in (row["low"], row["high"])]
    finest = min((median(sizes) for sizes in (steps, margins) if sizes), default=1)
    return usual + sum(0 < finest < 10.0**-decimals for decimals in (usual, usual + 1))


def _drawn(row: Row, run: Run) -> Row:
    """Adds `value`, `low` and `high`: the score and its interval, in Elo points if those were asked for.

    Also `display`: the names and values of its columns from --items.
    """

    def scaled(score: float | None) -> float | None:
        if score is None or math.isnan(score):
            return None
        return run.settings.get("elo_base", 1000) + _ELO_PER_SCORE * score if "elo" in row else score

    interval = {end: scaled(row.get(f"score_{end}")) for end in ("low", "high")}
    display = [(name, row[name]) for name in run.display_columns[:_MOST_DISPLAYED] if row[name] is not None]
    return row | interval | {"value": row.get("elo", row["score"]), "display": display}

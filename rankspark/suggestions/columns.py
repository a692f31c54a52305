"""What a column's name and a sample of its cells say about it."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

ITEM = (
    "item name player team model driver alt alternative option product candidate runner rider athlete horse "
    "competitor participant entrant fighter club system mode platform brand doc document"
)
EVENT = (
    "event race game match heat round case question session query task trial contest tournament set "
    "situation search impression benchmark dataset judge voter respondent person individual year season date"
)
PLACE = "place placing position pos rank ranking finish finishing order standing"
POINTS = "points pts score scores goals runs rating accuracy votes total fthg ftag"
LOW_POINTS = "time seconds duration strokes errors penalties latency"
CHOICE = "chosen choice chose selected picked pick clicked click bought purchased winner won"
BEST, WORST = "best most", "worst least"
_ORDINALS = "first second third fourth fifth sixth gold silver bronze"
LEFT = "home h left white red a x 1 first"
RIGHT = "away visitor road right black blue b y 2 second opponent opp"
WINNER, LOSER = "winner winning won win w better preferred chosen", "loser losing lost lose l worse rejected"
_MARKERS = {*f"{LEFT} {RIGHT} {WINNER} {LOSER} {_ORDINALS} c d e".split()}
YES, NO = ("1", "true", "t", "yes", "y"), ("0", "false", "f", "no", "n")

_WORD = re.compile(r"(?i:home|away)|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?%?|(\d+:)?\d+:\d\d([.,]\d+)?")
_ORDINAL = re.compile(r"[=#T]?(\d{1,6})(?:st|nd|rd|th|=)?")
_DATE = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d? \w{3,9},? \d{4})([ T].*)?")


@dataclass(frozen=True)
class Reading:
    meaning: str
    """In plain words, for the user to check."""
    settings: dict[str, Any]
    score: float
    """How likely it is, from about 1 (possible) to 9 (names and cells agree)."""


def split_words(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(re.sub(r"(?<=\d)(?i:st|nd|rd|th)(?![a-z])", "", text))]


def share(truths: Iterable[bool]) -> float:
    listed = list(truths)
    return sum(listed) / len(listed) if listed else 0.0


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def _as_text(cell: Any) -> str:
    if isinstance(cell, list | tuple):
        return json.dumps([_as_text(each) for each in cell])
    text = "" if cell is None or cell != cell else str(cell).strip()
    return re.sub(r"^(-?\d+)\.0$", r"\1", text)


def _as_list(text: str) -> list[str]:
    """A list in JSON, or as pandas prints it."""
    return [part.strip(" '\"[]") for part in text.split(",")]


class Column:
    def __init__(self, name: str, cells: Iterable[Any]) -> None:
        self.name, self.words = name, split_words(name)
        self.cells = [_as_text(cell) for cell in cells]
        self.filled = [cell for cell in self.cells if cell]
        self.values = set(self.filled)
        self.markers = [word for word in self.words if word in _MARKERS or word.isdigit()]
        """The words that tell it from its fellows, as `home` in home_team and `2` in rank2."""
        self.stem = [word for word in self.words if word not in self.markers]

    def says(self, words: str) -> bool:
        return not set(self.words).isdisjoint(words.split())

    def share(self, test: Callable[[str], Any]) -> float:
        return share(bool(test(cell)) for cell in self.filled)

    @cached_property
    def is_numeric(self) -> bool:
        return self.share(is_number) >= 0.7

    @cached_property
    def is_time(self) -> bool:
        return self.share(_DATE.fullmatch) >= 0.9 or (
            self.says("time timestamp tstamp ts date") and self.share(re.compile(r"1\d{9}").match) >= 0.9
        )

    @cached_property
    def is_list(self) -> bool:
        return self.share(lambda cell: cell.startswith("[") and cell.endswith("]")) >= 0.9

    @cached_property
    def is_binary(self) -> bool:
        return bool(self.values) and {value.lower() for value in self.values} <= {*YES, *NO}

    @cached_property
    def is_id(self) -> bool:
        """Whether its cells could name items or events."""
        is_whole = not self.is_numeric or self.share(str.isdigit) == 1
        return bool(self.values) and is_whole and not self.is_binary

    @property
    def is_unique(self) -> bool:
        return len(self.values) == len(self.cells)

    @cached_property
    def places(self) -> list[int | None]:
        return [int(found[1]) if (found := _ORDINAL.fullmatch(cell)) else None for cell in self.cells]

    @cached_property
    def separator(self) -> str | None:
        """What parts several ids in a cell: the parts recur more than whole cells do."""
        for mark in ";|+&/,":
            if not (self.is_list or self.is_time) and self.share(lambda cell: mark in cell) >= 0.8:  # noqa: B023
                parts = {part.strip() for value in self.values for part in value.split(mark)}
                if len(parts) < 1.2 * len(self.values):
                    return mark
        return None

    @cached_property
    def members(self) -> list[set[str]]:
        """The ids in each cell."""
        if self.is_list:
            return [set(_as_list(cell)) - {""} for cell in self.cells]
        parts = (cell.split(self.separator) if self.separator else [cell] for cell in self.cells)
        return [{part.strip() for part in each} - {""} for each in parts]

    @cached_property
    def ids(self) -> set[str]:
        return set().union(*self.members)

    def overlap(self, other: "Column") -> float:
        return len(self.ids & other.ids) / max(1, min(len(self.ids), len(other.ids)))

    def differs_from(self, other: "Column") -> float:
        """The share of rows in which the two have no id in common."""
        both = zip(self.members, other.members, strict=True)
        return share(one.isdisjoint(two) for one, two in both if one and two)

    def is_twin_of(self, other: "Column") -> bool:
        """As home_score is of away_score, and FTHG of FTAG."""
        if self.stem == other.stem:
            return self.markers != other.markers
        letters = [{one, two} for one, two in zip(self.name, other.name, strict=False) if one != two]
        return len(self.name) == len(other.name) and letters in ([{"H", "A"}], [{"W", "L"}])

    def echoes(self, others: Sequence["Column"]) -> float:
        """The share of its cells that name an id which the row has in one of `others`."""
        return share(
            any(ids <= other.members[row] for other in others) for row, ids in enumerate(self.members) if ids
        )


def names_of(columns: Iterable[Column]) -> list[str]:
    return [column.name for column in columns]


def quote(columns: Sequence[Column]) -> str:
    names = [repr(column.name) for column in columns]
    if len(names) > 4:
        return f"{names[0]}, {names[1]} and {len(names) - 2} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))

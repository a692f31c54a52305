"""Work out a log's shape from its column names and the user's settings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rankspark.errors import InputError
from rankspark.fields import optional_fields
from rankspark.settings.base import flag
from rankspark.settings.ranking import SHAPES, LogSettings

_NUMBERS = ("place", "points", "left_points", "right_points", "item_columns", "count", "weight")
_USUAL_NAMES = {"left": ("left", "model_a"), "right": ("right", "model_b"), "outcome": ("winner", "outcome")}
_NUMBERED_PLACE = re.compile(r"rank_?(\d+)")


def plain(name: str) -> str:
    """A column's name without its case and padding, and with Left Points as left_points."""
    return "_".join(name.replace("\ufeff", "").split()).casefold()


@dataclass(frozen=True)
class Roles:
    """A shape, and the columns that each of its settings refers to."""

    shape: tuple[str, ...]
    columns: dict[str, list[str]]

    @property
    def is_long(self) -> bool:
        return "event" in self.shape

    @property
    def is_wide(self) -> bool:
        return self.shape[0].endswith("_columns")

    @property
    def used(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.columns.values() for name in names))

    @property
    def numeric(self) -> list[str]:
        return [name for role in _NUMBERS for name in self.columns.get(role, [])]


def _find(wanted: str, present: Sequence[str]) -> str | None:
    matches = [name for name in present if name == wanted]
    matches = matches or [name for name in present if plain(name) == plain(wanted)]
    if len(matches) > 1:
        raise InputError(f"{len(matches)} columns are called {wanted!r}. Rename all but one.")
    return matches[0] if matches else None


def _usual(role: str, present: Sequence[str]) -> list[str]:
    if role == "place_columns":
        numbered = [
            (int(match[1]), name) for name in present if (match := _NUMBERED_PLACE.fullmatch(plain(name)))
        ]
        if len({number for number, _ in numbered}) < len(numbered):
            raise InputError("Two columns stand for the same place. Name them in order with --place-columns.")
        return [name for _, name in sorted(numbered)] if len(numbered) > 1 else []
    found = (_find(name, present) for name in _USUAL_NAMES.get(role, (role,)))
    return [name for name in found if name][:1]


def find_roles(present: Sequence[str], settings: LogSettings) -> Roles:
    listing = "The columns are: " + ", ".join(repr(name[:60]) for name in present[:40]) + "."
    named: dict[str, list[str]] = {}
    for role in (*sorted(settings.shape_settings), *optional_fields()):
        value = getattr(settings, role)
        for wanted in [value] if isinstance(value, str) else value or ():
            if (name := _find(wanted, present)) is None:
                raise InputError(f"There is no column {wanted!r} for {flag(role)}. {listing}")
            named.setdefault(role, []).append(name)

    shapes = [shape for shape in SHAPES if settings.shape_settings <= set(shape)]
    free = [
        name for name in present if not any(name in named.get(role, ()) for role in settings.shape_settings)
    ]
    candidates = [
        Roles(shape, {role: named.get(role) or _usual(role, free) for role in shape} | named)
        for shape in shapes
    ]
    whole = [roles for roles in candidates if all(roles.columns.values())]
    if len(whole) == 1:
        return whole[0]
    if whole:
        choices = "; or ".join(
            " ".join(f"{flag(role)} {','.join(roles.columns[role])}" for role in roles.shape)
            for roles in whole
        )
        raise InputError(f"The columns fit more than one shape. Choose one: {choices}.")
    choices = "\n".join("  " + " ".join(map(flag, shape)) for shape in shapes)
    raise InputError(f"The columns do not say who beat whom. {listing}\nName them with one of:\n{choices}")

"""The run's record in plain words: its input, its method, the fate of its rows and its settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any

from rankspark.core.flags import flag
from rankspark.core.privacy import QUOTING_SETTINGS, HiddenNames, uses_column
from rankspark.core.reasons import REJECTED, SKIPPED
from rankspark.core.run import Run
from rankspark.numerics.estimators.methods import METHODS
from rankspark.report.wording import text
from rankspark.settings.commands import RankCommand

_MOST_VALUES = 12
_UNLISTED = {
    # Paths and keys
    *("input", "items", "output", "output_table", "master", "remote", "spark_conf", "scratch"),
    *("method", "prior"),  # those that ran, which the user need not have named
}


@dataclass(frozen=True)
class Reason:
    fate: str
    rows: int
    wording: str


@dataclass(frozen=True)
class Setting:
    flag: str
    values: list[str]
    more: int
    is_default: bool
    is_withheld: bool
    """It is set, but no value of it may be shown."""


def name_input(settings: Mapping[str, Any], hidden: HiddenNames) -> str:
    """The first file, by its own name. A folder is part of a path, and so goes unnamed."""
    paths = settings.get("input") or [""]
    file = PureWindowsPath(paths[0].partition("?")[0])  # which splits at either slash
    if not file.suffix or file.stem == "*" or hidden.occur_in(file.name, is_prose=True):
        return ""
    return text(file.name, 60) + (f" and {len(paths) - 1:,} more" if paths[1:] else "")


def name_method(settings: Mapping[str, Any]) -> str:
    chosen = METHODS[settings["method"]]
    if settings["prior"] == "auto":
        return f"{chosen.title} with a learned prior"
    return f"{chosen.title} with {settings['breaking']} breaking" if chosen.reads_pairs else chosen.title


def list_reasons(run: Run) -> list[Reason]:
    found = [Reason("skipped", rows, SKIPPED.get(code, code)) for code, rows in run.skipped_by_reason.items()]
    for code, rows in run.rejected_by_reason.items():
        found.append(Reason("rejected", rows, f"rows that {REJECTED[code][0]}" if code in REJECTED else code))
    return sorted((reason for reason in found if reason.rows), key=lambda reason: (reason.fate, -reason.rows))


def list_settings(settings: Mapping[str, Any], hidden: HiddenNames) -> list[Setting]:
    listed = (describe_setting(name, settings, hidden) for name in settings if name not in _UNLISTED)
    return [one for one in listed if one.values or one.is_withheld]


def describe_setting(name: str, settings: Mapping[str, Any], hidden: HiddenNames) -> Setting:
    values = values_of(name, settings)
    is_default = values == values_of(name, {})
    voter = settings.get("voter") if isinstance(settings.get(name), Mapping) else None
    public = [
        value
        for value in ([] if name in QUOTING_SETTINGS else values)
        if is_default
        or not isinstance(value, str)
        or not (hidden.occur_in(value) or uses_column(value, voter))
    ]
    shown = [text(value, 300) for value in public[:_MOST_VALUES]]
    return Setting(flag(name), shown, len(public) - len(shown), is_default, bool(values) and not public)


def values_of(name: str, settings: Mapping[str, Any]) -> list[object]:
    """A release that lacked a setting behaved as its default does."""
    field = RankCommand.model_fields.get(name)
    value = settings.get(name, field.get_default(call_default_factory=True) if field else None)
    if isinstance(value, Mapping):
        return [key if key == held else f"{key}={held}" for key, held in value.items()]
    if isinstance(value, bool):
        return ["on" if value else "off"]
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]

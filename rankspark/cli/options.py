"""Flags and the --config file, both derived from the settings' one definition."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from rankspark.errors import SettingsError
from rankspark.settings.base import Settings, flag

Chosen = TypeVar("Chosen", bound=Settings)

_SECTIONS = {
    "ranking": "Columns (usual names need no flags)",
    "where": "Rows",
    "time": "Time",
    "max_rejected": "Faulty rows",
    "breaking": "The fit and the board",
    "output": "Publishing",
    "master": "Spark",
    "format": "Files",
}
"""The first setting under each heading of --help."""


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in _choices(part)]


def _parameter(name: str, field: FieldInfo) -> click.Parameter:
    if name == "input":
        return click.Argument(
            [name], nargs=-1, metavar=f"{field.title}{'' if field.is_required() else '...'}"
        )
    if field.annotation is bool:
        return click.Option(
            [f"{flag(name)}/--no-{flag(name)[2:]}", name], default=None, help=field.description
        )
    default = "" if field.is_required() else field.default
    shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
    return click.Option(
        [flag(name), name],
        metavar=field.title or "|".join(_choices(field.annotation)),
        multiple=get_origin(field.annotation) in (tuple, dict),
        help=f"{field.description}{f' [{shown}]' if shown else ''}",
    )


class Command(click.Command):
    """A command whose flags are the fields of its settings."""

    def __init__(self, name: str, settings: type[Settings], **attributes: Any) -> None:
        config = click.Option(
            ["--config"], metavar="FILE", help="A TOML file of these options. Flags override it."
        )
        parameters = [_parameter(name, field) for name, field in settings.model_fields.items()]
        attributes["params"] = [config, *parameters]
        super().__init__(name, **attributes)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        heading, is_long = "Options", len(self.params) > 30
        for parameter in self.params:
            heading = _SECTIONS.get(str(parameter.name), heading) if is_long else heading
            if record := parameter.get_help_record(ctx):
                sections.setdefault(heading, []).append((record[0].partition(" / ")[0], record[1]))
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def _from_file(path: str) -> dict[str, Any]:
    try:
        content = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (OSError, ValueError) as failure:
        raise SettingsError(f"--config {path} cannot be read as TOML: {failure}") from None
    return {"from_" if key == "from" else key.replace("-", "_"): value for key, value in content.items()}


def _properties(table: Any, prefix: str = "") -> dict[str, Any]:
    """TOML reads the dots in a property's name as nested tables."""
    if not isinstance(table, Mapping):
        return {prefix[:-1]: table}
    return {
        name: value
        for key, part in table.items()
        for name, value in _properties(part, f"{prefix}{key}.").items()
    }


def settings_from(kind: type[Chosen], flags: Mapping[str, Any]) -> Chosen:
    given = {name: value for name, value in flags.items() if value is not None and value != ()}
    values = _from_file(given.pop("config")) if "config" in given else {}
    properties = _properties(values.get("spark_conf", {}))
    for assignment in given.pop("spark_conf", ()):
        name, equals, properties[assignment.partition("=")[0]] = assignment.partition("=")
        if not equals:
            raise SettingsError(f"--spark-conf should be KEY=VALUE, but is {name!r}.")
    for name, value in given.items():
        values[name] = ",".join(value) if isinstance(value, tuple) and name != "input" else value
    return kind.of(values | {"spark_conf": properties})

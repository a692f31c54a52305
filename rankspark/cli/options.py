"""Flags and the --config file, both derived from the settings' one definition."""

import re
import shlex
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_origin

import click
from pydantic.fields import FieldInfo

from rankspark.core.errors import SettingsError
from rankspark.core.findings import write_settings
from rankspark.core.flags import flag
from rankspark.settings.base import Settings, choices_of

Chosen = TypeVar("Chosen", bound=Settings)

_SECTIONS = {
    "Options": "config every",
    "Say which columns hold the results (usual names need no flags)": "ranking offered chosen best worst "
    "event item place points winner loser left right outcome left_points right_points left_share "
    "left_count right_count tie_count place_columns item_columns points_columns "
    "event_columns matrix file_is_event derive",
    "Say what the rows mean": "where low_wins margins grades ignore_case mirrored left_wins right_wins ties "
    "unranked absent unlisted count weight max_rejected max_repaired accept",
    "Allow for advantages, teams and voters": "effect factor team member_separator voter max_per_voter",
    "Favour recent results": "time time_format since as_of window half_life",
    "Choose what to compare": "methods priors half_lives holdout split truth",
    "Shape the board": "top_k group_by category intervals confidence items min_observations "
    "active_within split_components anchor elo elo_base",
    "Print and publish": "print verbose output incremental keep_runs max_shrink max_turnover output_table "
    "table_mode",
    "Read unusual files": "format delimiter encoding header_row decimal",
    "Change the fit (seldom needed)": "method prior breaking seed tolerance max_passes",
    "Set up Spark": "master remote spark_conf scratch solve_on blocks",
}
"""The headings of a long --help, and the settings under each, in order."""
_MOST_WITHOUT_SECTIONS = 30
_ARGUMENTS = "rankspark.arguments"
_SECRET_PROPERTY = re.compile(
    r"^((?:--spark-conf=)?spark\.[^=]*(?:secret|password|token|key)[^=]*=).*", re.I | re.S
)
_REPEATED = ("input", "effect", "factor", "derive")
"""Their values may hold commas, so repeats stay apart."""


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
        metavar=field.title or "|".join(choices_of(field.annotation)),
        multiple=get_origin(field.annotation) in (tuple, dict),
        help=f"{field.description}{f' [{shown}]' if shown else ''}",
    )


class Command(click.Command):
    """A command whose flags are the fields of its settings. -h lists the `main` ones, and --help all."""

    def __init__(self, name: str, settings: type[Settings], main: str, **attributes: Any) -> None:
        config = click.Option(
            ["--config"], metavar="FILE", help="A TOML file of these options. Flags override it."
        )
        short_help = click.Option(
            ["-h"], is_flag=True, is_eager=True, expose_value=False, hidden=True, callback=self._show_main
        )
        parameters = [_parameter(name, field) for name, field in settings.model_fields.items()]
        attributes["params"] = [config, short_help, *parameters]
        self._main, self._unlisted = main.split(), settings.REFUSED
        super().__init__(name, **attributes)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_ARGUMENTS] = list(args)
        return super().parse_args(ctx, args)

    def sections(self, ctx: click.Context) -> dict[str, list[tuple[str, str]]]:
        """Each flag and its help, under their headings."""
        records = self._records(ctx)
        if len(records) <= _MOST_WITHOUT_SECTIONS:
            return {"Options": list(records.values())}
        sections = {
            heading: [records.pop(name) for name in names.split() if name in records]
            for heading, names in _SECTIONS.items()
        }
        sections["Options"] += records.values()
        return {heading: listed for heading, listed in sections.items() if listed}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, listed in self.sections(ctx).items():
            with formatter.section(heading):
                formatter.write_dl(listed)

    def _records(self, ctx: click.Context) -> dict[str, tuple[str, str]]:
        return {
            str(parameter.name): (record[0].partition(" / ")[0], record[1])
            for parameter in self.params
            if isinstance(parameter, click.Option) and parameter.name not in self._unlisted
            if (record := parameter.get_help_record(ctx))
        }

    def _show_main(self, ctx: click.Context, parameter: click.Parameter, is_asked: bool) -> None:
        if not is_asked or ctx.resilient_parsing:
            return
        formatter, records = ctx.make_formatter(), self._records(ctx)
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        with formatter.section("Main options"):
            formatter.write_dl([records[name] for name in self._main])
        click.echo(f"{formatter.getvalue()}\n`{ctx.command_path} --help` lists all {len(records)} options.")
        ctx.exit()


def write_command(more: Mapping[str, Any]) -> str:
    """The command that is running, as the user typed it, with more settings."""
    ctx = click.get_current_context()
    typed = [_SECRET_PROPERTY.sub(r"\1…", word) for word in ctx.meta[_ARGUMENTS]]
    end = typed.index("--") if "--" in typed else len(typed)
    parts = ctx.command_path, shlex.join(typed[:end]), write_settings(more, "flags"), shlex.join(typed[end:])
    return " ".join(filter(None, parts))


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
        values[name] = ",".join(value) if isinstance(value, tuple) and name not in _REPEATED else value
    return kind.of(values | {"spark_conf": properties})

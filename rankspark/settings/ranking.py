"""The settings that describe a log, a fit and a leaderboard."""

import codecs
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from rankspark.errors import SettingsError
from rankspark.settings.base import (
    Breaking,
    Confidence,
    Duration,
    Listed,
    Location,
    Method,
    Moment,
    Names,
    Seed,
    Settings,
    Share,
    SparkSettings,
    flag,
    instant,
    option,
)
from rankspark.settings.terms import Effects, Factors

Format = Literal["parquet", "orc", "csv", "tsv", "json", "jsonl", "preflib", "table"]


def _number_or_auto(value: object) -> object:
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        if str(value).strip().lower() != "auto":
            raise ValueError("should be auto, or a number such as 0.5") from None
        return "auto"


Prior = Annotated[Annotated[float, Field(ge=0, le=1e12)] | Literal["auto"], BeforeValidator(_number_or_auto)]

SHAPES = (
    ("ranking",),
    ("offered", "chosen"),
    ("event", "item", "place"),
    ("event", "item", "points"),
    ("event", "item", "chosen"),
    ("winner", "loser"),
    ("left", "right", "outcome"),
    ("left", "right", "left_points", "right_points"),
    ("place_columns",),
    ("item_columns",),
)
"""The settings that together name one shape's columns."""


_TERMS = ("effect", "factor", "team", "member_separator")
"""The settings under which a strength is more than one item's score."""


def _known_encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name.removesuffix("-sig")
    except LookupError:
        raise ValueError("should be an encoding such as utf-8, utf-16 or cp1252") from None


def _one_character(text: str) -> str:
    character = {"tab": "\t", "\\t": "\t", "space": " "}.get(text.lower(), text)
    if len(character) != 1 or character in '"\r\n':
        raise ValueError("should be one character, or tab, or space")
    return character


class LogSettings(Settings):
    """Which rows make which observations."""

    ranking: str | None = option(None, "COL", "A list, best first: an array, or text such as a>b=c>d.")
    offered: str | None = option(None, "COL", "An array of the items on offer; goes with --chosen.")
    chosen: str | None = option(None, "COL", "The chosen id or ids; in a long log, true or false.")
    event: Names = option((), "COL,…", "In a long log, what the rows of one observation share.")
    item: str | None = option(None, "COL", "In a long log, the item.")
    place: str | None = option(None, "COL", "In a long log, the item's place; low wins.")
    points: str | None = option(None, "COL", "In a long log, the item's points; high wins.")
    winner: str | None = option(None, "COL", "The winner of a pair. For a team: an array, or COL,COL.")
    loser: str | None = option(None, "COL", "The loser of a pair.")
    left: str | None = option(None, "COL", "One side of a pair. For a team: an array, or COL,COL.")
    right: str | None = option(None, "COL", "The other side.")
    outcome: str | None = option(None, "COL", "Names the winning side or item, or a tie.")
    left_points: str | None = option(None, "COL", "The left side's points; high wins.")
    right_points: str | None = option(None, "COL", "The right side's points.")
    place_columns: Names = option((), "COL,…", "A column for each place, best first; cells hold items.")
    item_columns: Names = option((), "COL,…", "A column for each item; cells hold places.")

    effect: Effects = option({}, "NAME=EXPR", "A Spark SQL number that helps or hinders. May be repeated.")
    factor: Factors = option({}, "COL", "Each value gets a score. In pairs, NAME=COL,COL. May be repeated.")
    team: str | None = option(None, "COL", "In a long log, what the rows of one team share.")
    member_separator: Annotated[str, Field(min_length=1)] | None = option(
        None, "TEXT", "Splits an id into the members of a team."
    )
    voter: str | None = option(None, "COL", "Who judged. Errors then take each voter as one unit.")

    where: str | None = option(None, "EXPR", "A Spark SQL filter on the input's rows.")
    left_wins: Names = option((), "V,…", "More outcome labels for a win of the left side.")
    right_wins: Names = option((), "V,…", "More outcome labels for a win of the right side.")
    ties: Names = option((), "V,…", "More outcome labels for a tie.")
    unranked: Names = option((), "V,…", "Place values of items that took part and were not placed.")
    absent: Names = option((), "V,…", "Cell values that mean that nobody is here.")
    unlisted: Literal["absent", "last"] = option("absent", "", "What became of items that are not listed.")
    count: str | None = option(None, "COL", "How many times the row happened.")
    weight: str | None = option(None, "COL", "How much the row matters.")
    group_by: Names = option((), "COL,…", "Make one leaderboard for each group.")
    decimal: Literal["point", "comma"] | None = option(None, "", "The decimal mark, where 1,234 is unclear.")

    time: str | None = option(None, "COL", "When the row happened. Times without a zone are UTC.")
    time_format: str | None = option(None, "PATTERN", "Such as dd/MM/yyyy, or excel, or epoch.")
    since: Moment | None = option(None, "DATE", "Leave out rows before this date.")
    as_of: Moment | None = option(None, "DATE", "Leave out rows after this date. By default the newest.")
    window: Duration | None = option(None, "90d", "Keep only this long a time, up to --as-of.")

    max_rejected: Share = option(0.01, "SHARE", "Fail if more of the rows than this are rejected.")
    max_repaired: Share = option(0.05, "SHARE", "Fail if more of the rows than this repeat an item.")
    breaking: Breaking = option("circular", "", "How Rank Centrality turns observations into pairs.")
    seed: Seed = option(0, "N", "Seeds the circles.")

    @property
    def shape_settings(self) -> set[str]:
        return {name for shape in SHAPES for name in shape if getattr(self, name)}

    @property
    def exact_flags(self) -> list[str]:
        """Those in force that need the exact fit."""
        return [flag(name) for name in (*_TERMS, "voter") if getattr(self, name)]

    def conflicts(self) -> list[str]:
        faults = [
            f"{flag(name)} needs --time COL to say when each row happened."
            for name in (
                "time_format",
                "since",
                "as_of",
                "window",
                "half_life",
                "half_lives",
                "active_within",
            )
            if getattr(self, name, None) and not self.time
        ]
        if not any(self.shape_settings <= set(shape) for shape in SHAPES):
            named = ", ".join(sorted(map(flag, self.shape_settings)))
            faults.append(f"{named} describe different shapes of log. Keep those of one shape.")
        if self.unlisted == "last":
            faults += [
                f"{flag(name)} cannot go with --unlisted last: the log says nothing of unlisted entries."
                for name in _TERMS
                if getattr(self, name)
            ]
        faults += [
            f"{name!r} names both an --effect and a --factor." for name in self.effect if name in self.factor
        ]
        if self.since and self.as_of and instant(self.since[:10]) > instant(self.as_of):
            faults.append(f"--since {self.since} is later than --as-of {self.as_of}.")
        for rivals in (("left_wins", "right_wins", "ties"), ("unranked", "absent")):
            labels = [label for name in rivals for label in {text.lower() for text in getattr(self, name)}]
            if twice := sorted({label for label in labels if labels.count(label) > 1}):
                faults.append(f"{twice[0]!r} is in more than one of {', '.join(map(flag, rivals))}.")
        return faults


class FitSettings(LogSettings):
    _EXACT: ClassVar[dict[str, Any]]
    _LEARNED: ClassVar[dict[str, Any]]
    """The settings that choose the exact fit, and the learned prior."""

    max_per_voter: PositiveInt | None = option(None, "N", "A voter's observations count as N at most.")
    tolerance: Annotated[float, Field(ge=1e-13)] = option(1e-6, "X", "The error allowed in any score.")
    max_passes: PositiveInt = option(500, "N", "Fail if the fit needs more sweeps over the blocks.")
    solve_on: Literal["auto", "executors", "driver"] = option("auto", "", "Where the blocks live.")
    blocks: Annotated[int, Field(ge=1, le=50_000)] | None = option(None, "N", "By default, set by the size.")
    top_k: PositiveInt | Literal["all"] = option(10, "K|all", "The rows on the board.")
    items: Location | None = option(
        None, "FILE", "A table of `item`, `alias_of`, `hidden` and columns to show."
    )

    @model_validator(mode="before")
    @classmethod
    def _with_defaults_of_terms(cls, values: dict[str, Any]) -> dict[str, Any]:
        if any(values.get(name) for name in _TERMS):
            return cls._EXACT | cls._LEARNED | values
        return cls._EXACT | values if values.get("voter") else values

    def for_teams(self) -> Self:
        """Once the log's columns have proved to hold teams."""
        chosen = self.model_dump(include=self.model_fields_set)
        teamed = self.model_copy(
            update={
                name: value for name, value in (self._EXACT | self._LEARNED).items() if name not in chosen
            }
        )
        for fault in teamed._inexact("A log of teams"):
            raise SettingsError(fault)
        return teamed

    def _inexact(self, cause: str) -> list[str]:
        """The fault, if another method was chosen."""
        [(name, exact)] = self._EXACT.items()
        chosen = getattr(self, name)
        written = ",".join(chosen) if isinstance(chosen, tuple) else chosen
        return [] if chosen == exact else [f"{cause} needs the exact fit. Leave out {flag(name)} {written}."]

    def conflicts(self) -> list[str]:
        faults = super().conflicts() + [fault for cause in self.exact_flags for fault in self._inexact(cause)]
        if self.max_per_voter and not self.voter:
            faults.append("--max-per-voter needs --voter COL to say who judged.")
        return faults


class RankSettings(FitSettings):
    _EXACT: ClassVar = {"method": "mle"}
    _LEARNED: ClassVar = {"prior": "auto"}

    method: Method = option("rank-centrality", "", "The estimator.")
    prior: Prior = option(
        0.5, "auto|P", "auto learns it from the log. P is games won, and lost, against a phantom."
    )
    half_life: Duration | None = option(None, "30d", "Halve a row's weight each time it ages this much.")
    min_observations: Annotated[int, Field(ge=0)] = option(0, "N", "Items seen less often get no rank.")
    active_within: Duration | None = option(
        None, "1y", "Items not seen so recently, by --as-of, get no rank."
    )
    anchor: str | None = option(None, "ITEM", "Give scores and their errors relative to this item.")
    elo: bool = option(False, "", "Add scores on the Elo scale.")
    elo_base: Annotated[float, Field(ge=-1e9, le=1e9)] = option(
        1000, "N", "The Elo of a score of zero. Implies --elo."
    )
    intervals: bool = option(False, "", "Add standard errors, rank ranges, verdicts and chances.")
    confidence: Confidence = option(0.95, "P", "The intervals' level.")
    output: Location | None = option(None, "DIR", "Publish the run here. Without it, nothing is kept.")
    keep_runs: PositiveInt | None = option(None, "N", "Delete all but the newest N runs from --output.")
    max_shrink: Share | None = option(None, "SHARE", "Refuse to publish if the observations fell by more.")
    max_turnover: Share | None = option(None, "SHARE", "Refuse to publish if more of the top K is new.")
    output_table: Location | None = option(None, "DB.TABLE", "Also write every score to this catalog table.")
    table_mode: Literal["replace", "append"] = option("replace", "", "What becomes of the rows that it has.")

    @model_validator(mode="before")
    @classmethod
    def _with_implied(cls, values: dict[str, Any]) -> dict[str, Any]:
        implied: dict[str, Any] = {"elo": True} if "elo_base" in values else {}
        if str(values.get("prior")).strip().lower() == "auto":
            implied["method"] = "mle"
        return implied | values

    @property
    def rank_rules(self) -> str:
        """The flags that keep items from having a rank."""
        rules = [
            f"{flag(name)} {getattr(self, name)}"
            for name in ("min_observations", "active_within")
            if getattr(self, name)
        ]
        return " and ".join(rules + ["`hidden` in --items"] * (bool(self.items) or not rules))

    def conflicts(self) -> list[str]:
        faults = super().conflicts() + [
            f"{flag(name)} needs --output DIR, where the earlier runs are."
            for name in ("incremental", "keep_runs", "max_shrink", "max_turnover")
            if not self.output and getattr(self, name, None) is not None and getattr(self, name) is not False
        ]
        if self.prior == "auto" and not self.exact_flags:
            faults += self._inexact("--prior auto")
        if self.table_mode == "append" and not self.output_table:
            faults.append("--table-mode needs --output-table DB.TABLE.")
        if self.intervals and self.method == "counting":
            faults.append("--intervals needs a model: use --method rank-centrality or mle.")
        return faults


class FileSettings(SparkSettings):
    """How the command line finds and decodes files."""

    input: Annotated[
        tuple[Location, ...], BeforeValidator(lambda paths: [paths] if isinstance(paths, str) else paths)
    ] = option((), "INPUT", "Files, folders or globs.")
    format: Format | None = option(None, "", "By default, from each file's name. `table` reads the catalog.")
    delimiter: Annotated[str, AfterValidator(_one_character)] | None = option(
        None, "CHAR", "By default, the one under which the header makes sense."
    )
    encoding: Annotated[str, AfterValidator(_known_encoding)] = option("utf-8", "NAME", "Of text files.")
    print: Literal["table", "csv", "json"] = option("table", "", "What goes to standard output.")
    verbose: bool = option(False, "", "Where there is no terminal, write a line for each pass.")

    def conflicts(self) -> list[str]:
        return super().conflicts() + (
            [] if self.input else ["Name at least one INPUT: a file, folder or glob."]
        )


class RankCommand(FileSettings, RankSettings):
    incremental: bool = option(False, "", "Read only the files that are new since the last run.")

    def conflicts(self) -> list[str]:
        tabled = self.incremental and self.format == "table"
        return super().conflicts() + (
            ["--incremental follows files: give the table's folder."] if tabled else []
        )


class EvaluateSettings(FitSettings):
    _EXACT: ClassVar = {"methods": ("mle",)}
    _LEARNED: ClassVar = {"priors": ("auto",)}

    methods: Annotated[tuple[Method, ...], Listed, Field(min_length=1)] = option(
        ("rank-centrality", "mle", "counting"), "M,…", "The methods to compare."
    )
    priors: Annotated[tuple[Prior, ...], Listed, Field(min_length=1)] = option(
        (0.5,), "P,…", "The priors to compare; `auto` goes with mle."
    )
    half_lives: Annotated[tuple[Literal["none"] | Duration, ...], Listed] = option(
        (), "30d,…", "The half-lives to compare; `none` is no decay."
    )
    holdout: Confidence = option(0.2, "SHARE", "The share of observations to hold out.")
    split: Literal["random", "newest"] = option("random", "", "Which observations to hold out.")
    truth: Location | None = option(None, "PATH", "Parquet with a simulation's `item` and `score`.")

    def conflicts(self) -> list[str]:
        faults = super().conflicts()
        if self.split == "newest" and not self.time:
            faults.append("--split newest needs --time COL.")
        if "auto" in self.priors and "mle" not in self.methods:
            faults.append("--priors auto needs the exact fit. Add mle to --methods.")
        return faults


class EvaluateCommand(FileSettings, EvaluateSettings):
    pass

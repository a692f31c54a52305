"""The library's two calls."""

import math
from contextlib import ExitStack
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rankspark.board import Board
from rankspark.breaking import pair_rows, with_pairs
from rankspark.errors import InputError
from rankspark.ingest.observations import observations_of
from rankspark.job.accounting import check_rows
from rankspark.job.journal import Journal
from rankspark.job.pipeline import run_job
from rankspark.job.reading import packed, survey
from rankspark.job.sources import FrameSource
from rankspark.settings.ranking import LogSettings, RankSettings


def _checked(log: DataFrame) -> DataFrame:
    if not hasattr(type(log), "mapInArrow"):
        raise InputError(f"The log should be a Spark DataFrame, but is a {type(log).__name__}.")
    return log


def rank(log: DataFrame, /, **options: Any) -> Board:
    """Rank the items of a log.

    Options are the command's flags, with underscores: `rank(df, event="race", item="driver", prior="auto")`.
    `items` may also be a DataFrame.
    Raises SettingsError, InputError or ConvergenceError. Warnings go to the `rankspark` logger.
    """
    item_table = options.pop("items") if hasattr(type(options.get("items")), "mapInArrow") else None
    settings, spark = RankSettings.of(options), _checked(log).sparkSession
    run, rows = run_job(spark, FrameSource(log, settings), settings, Journal(), item_table)
    return Board(run, rows, spark)


def pair_counts(log: DataFrame, /, **options: Any) -> DataFrame:
    """The pairs that Rank Centrality fits: `winner`, `loser` and `count`, after any group columns.

    Takes `breaking`, `seed`, and the options of `rank` that describe the log. The log is read once
    at the call, to account for its rows as `rank` does.
    """
    settings, journal = LogSettings.of(options), Journal()
    observations = observations_of(_checked(log), settings, journal.now)
    with ExitStack() as cleanup:
        surveyed = survey(packed(observations, settings, cleanup, pairs=True), settings)
    check_rows(surveyed, settings, journal)

    pairs = pair_rows(with_pairs(observations, settings.breaking, settings.seed))
    if settings.time:
        pairs = pairs.where(F.col("time").between(surveyed.selection.start, surveyed.selection.stop - 1))
    amount = math.prod(
        (F.col(name) for name in ("count", "weight") if name in pairs.columns), start=F.col("share")
    )
    groups = ["group"] if settings.group_by else []
    counts = pairs.groupBy(*groups, "winner", "loser").agg(F.sum(amount).alias("count"))
    return counts.select(*(["group.*"] if groups else []), "winner", "loser", "count")

"""The commands. Each imports what it needs when it runs, so that --help answers at once."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib import import_module
from threading import Thread
from typing import TYPE_CHECKING, Any

import click

from rankspark import __version__
from rankspark.cli.options import Command, settings_from, write_command
from rankspark.core.progress import RunLog, logger
from rankspark.core.redaction import redact
from rankspark.settings.base import SparkSettings
from rankspark.settings.commands import (
    EvaluateCommand,
    HistoryCommand,
    PlanCommand,
    PredictCommand,
    RankCommand,
    ShowCommand,
    SimulateCommand,
)
from rankspark.settings.input import FileSettings
from rankspark.spark.session import spark_session

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from rankspark.pipelines.prepare import Inputs


@contextmanager
def _start_spark(settings: SparkSettings) -> Iterator["SparkSession"]:
    """Python has nothing else to do while the JVM starts, so it imports the pipelines."""
    import_module("pyspark.sql")  # which both threads need
    importer = Thread(target=import_module, args=["rankspark.api.functions"], name="rankspark-importer")
    importer.start()
    with spark_session(settings) as spark:
        importer.join()
        yield spark


@contextmanager
def _open_log(settings: FileSettings) -> Iterator["Inputs"]:
    with _start_spark(settings) as spark:
        from rankspark.pipelines.prepare import Inputs
        from rankspark.pipelines.suggest import suggest_readings
        from rankspark.sources.inputs import source_of

        if settings.verbose:
            logger.setLevel(logging.DEBUG)  # until `terminal.progress` ends
        with suggest_readings(spark, settings, write_command):
            yield Inputs(spark, source_of(spark, settings))


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(__version__)
def rankspark() -> None:
    """Turn a log of races, matches, ballots, votes or clicks into a top-K leaderboard.

    Start with `rankspark rank FILE`. After any command, -h gives examples, and --help every option.
    """


@rankspark.command(
    cls=Command,
    settings=RankCommand,
    main="top_k intervals group_by time half_life where output print config",
)
def rank(**flags: Any) -> None:
    """Rank the items of a log, and print the board.

    INPUT is one or more files, folders or globs: CSV, JSON, Parquet, ORC or PrefLib. Try it with no
    options: if the columns are not recognised, it prints the command to run.

    \b
    Examples:
      rankspark rank ballots.csv --intervals
      rankspark rank games.csv --winner won --loser lost
      rankspark rank games.csv --left home --right away --outcome result
      rankspark rank races.csv --event year,race --item driver --place position
      rankspark rank doubles.csv --winner winner1,winner2 --loser loser1,loser2
      rankspark rank votes.json --effect 'length=ln(words_a / words_b)'
      rankspark rank clicks/ --group-by query --factor position --output board
    """
    settings = settings_from(RankCommand, flags)
    with _open_log(settings) as inputs:
        from rankspark.cli import output
        from rankspark.pipelines.rank import rank_log
        from rankspark.store.serialize import records

        results = rank_log(inputs, settings, RunLog())
        run, top = results.run, results.top()
        for line in output.summary(run):
            logger.info("%s", line)
        if settings.output:
            logger.info("Published %s/runs/%s", settings.output.rstrip("/"), run.run)
        output.print_board(run, top.column_names, records(top), results.effects, settings.print)


@rankspark.command(
    cls=Command,
    settings=EvaluateCommand,
    main="methods priors half_lives holdout split every time print config",
)
def evaluate(**flags: Any) -> None:
    """Compare methods, priors and half-lives by how well they predict.

    Part of the log is held out, and predicted from the rest. Describe the log as you do for `rank`.

    \b
    Examples:
      rankspark evaluate games.csv
      rankspark evaluate games.csv --time date --split newest --half-lives none,4y
      rankspark evaluate games.csv --time date --split rolling --every 1y
    """
    settings = settings_from(EvaluateCommand, flags)
    with _open_log(settings.for_reading()) as inputs:
        from rankspark.pipelines.evaluate import evaluate_log
        from rankspark.store.serialize import as_csv, as_json

        found = evaluate_log(inputs, settings, RunLog())
        if settings.print == "json":
            sys.stdout.write(as_json(asdict(found)))
        elif settings.print == "csv":
            sys.stdout.write(as_csv(list(found.rows[0]), found.rows))
        else:
            print(found)


@rankspark.command(cls=Command, settings=PredictCommand, main="from_ run output print")
def predict(**flags: Any) -> None:
    """Give the chances in contests that are still to come.

    INPUT holds the fixtures: the log's columns, without the result.

    \b
    Example:
      rankspark predict next-week.csv --from board --output chances.csv
    """
    settings = settings_from(PredictCommand, flags)
    from rankspark.cli.predicting import run_predict

    run_predict(settings)


@rankspark.command(
    cls=Command, settings=HistoryCommand, main="every time half_life window top_k output print config"
)
def history(**flags: Any) -> None:
    """Print the board as of the end of each period.

    The log is read once. Describe it as you do for `rank`.

    \b
    Examples:
      rankspark history games.csv --time date --every 1y --top-k 3
      rankspark history games.csv --time date --every 3m --half-life 4y --output past
    """
    settings = settings_from(HistoryCommand, flags)
    with _open_log(settings.for_reading()) as inputs:
        from rankspark.api.history import History, top_of_each_period
        from rankspark.pipelines.history import rank_by_period
        from rankspark.report.text import board_table
        from rankspark.store.serialize import as_csv, as_json, records

        boards = rank_by_period(inputs, settings, RunLog())
        if settings.output:
            History(boards, inputs.spark).save(settings.output)
            logger.info("Wrote history.csv, history.parquet and history.html in %s", settings.output)
        top = top_of_each_period(boards)
        if settings.print == "json":
            sys.stdout.write(as_json({"history": records(top), "warnings": boards.last.run.warnings}))
        elif settings.print == "csv":
            sys.stdout.write(as_csv(top.column_names, records(top)))
        else:
            sys.stdout.write(board_table(boards.last.run, top.column_names, records(top)))


@rankspark.command(cls=Command, settings=SimulateCommand, main="output items observations size graph seed")
def simulate(**flags: Any) -> None:
    """Write a made-up log, with its true scores beside it.

    \b
    Example:
      rankspark simulate --output sim --items 1000 --observations 100000
    """
    settings = settings_from(SimulateCommand, flags)
    with _start_spark(settings) as spark:
        from rankspark.pipelines.simulate import simulate

        simulate(spark, settings)
    folder = redact(settings.output.rstrip("/"))
    print(f"Wrote {settings.observations:,} rankings to {folder}/log and the true scores to {folder}/truth.")


@rankspark.command(cls=Command, settings=PlanCommand, main="from_ items size gap top_k confidence")
def plan(**flags: Any) -> None:
    """Say how much data it takes to be sure of the top K.

    \b
    Examples:
      rankspark plan --from board --top-k 3
      rankspark plan --items 100 --size 5 --gap 0.2
    """
    settings = settings_from(PlanCommand, flags)
    if settings.from_:
        from rankspark.cli.stored import plan_from

        plan_from(settings.from_, settings)
        return
    from rankspark.planning import budget
    from rankspark.store.serialize import as_json

    planned = budget.plan(
        **settings.model_dump(include={"items", "size", "top_k", "gap", "confidence", "method"})
    )
    sys.stdout.write(
        as_json(asdict(planned)) if settings.print == "json" else budget.describe(planned) + "\n"
    )


@rankspark.command(cls=Command, settings=ShowCommand, main="max_age max_data_age print")
def show(**flags: Any) -> None:
    """Print the latest board in an --output folder.

    It fails if there is none, or if the board is too old.

    \b
    Example:
      rankspark show board --max-age 26h
    """
    settings = settings_from(ShowCommand, flags)
    from rankspark.cli import stored

    stored.show(settings)

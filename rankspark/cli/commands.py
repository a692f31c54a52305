"""What the commands that need Spark do."""

import sys
from dataclasses import asdict

from pyspark.sql import SparkSession

from rankspark.cli import printing
from rankspark.cli.terminal import tell_of_passes
from rankspark.evaluation.holdout import evaluate
from rankspark.inputs import source_of
from rankspark.job.journal import Journal, logger
from rankspark.job.periods import boards_by_period
from rankspark.job.pipeline import run_job
from rankspark.plaintext import board_table
from rankspark.publish.formats import as_csv, as_json, records
from rankspark.settings.log import FileSettings
from rankspark.settings.ranking import EvaluateCommand, RankCommand
from rankspark.settings.tools import SimulateCommand
from rankspark.settings.using import HistoryCommand
from rankspark.simulate import simulate
from rankspark.timeline import History, top_of_each_period


def _journal(settings: FileSettings) -> Journal:
    if settings.verbose:
        tell_of_passes()
    return Journal()


def run_rank(spark: SparkSession, settings: RankCommand) -> None:
    results = run_job(spark, source_of(spark, settings), settings, _journal(settings))
    run, top = results.run, results.top()
    for line in printing.summary(run):
        logger.info("%s", line)
    if settings.output:
        logger.info("Published %s/runs/%s", settings.output.rstrip("/"), run.run)
    printing.print_board(run, top.column_names, records(top), results.effects, settings.print)


def run_simulate(spark: SparkSession, settings: SimulateCommand) -> None:
    simulate(spark, settings)
    folder = settings.output.rstrip("/")
    print(f"Wrote {settings.observations:,} rankings to {folder}/log and the true scores to {folder}/truth.")


def run_evaluate(spark: SparkSession, settings: EvaluateCommand) -> None:
    found = evaluate(spark, source_of(spark, settings), settings, _journal(settings))
    if settings.print == "json":
        sys.stdout.write(as_json(asdict(found)))
    elif settings.print == "csv":
        sys.stdout.write(as_csv(list(found.results[0]), found.results))
    else:
        print(found)


def run_history(spark: SparkSession, settings: HistoryCommand) -> None:
    source = source_of(spark, settings.model_copy(update={"window": None}))
    boards = boards_by_period(spark, source, settings, _journal(settings))
    if settings.output:
        History(boards, spark).save(settings.output)
        logger.info("Wrote history.csv, history.parquet and history.html in %s", settings.output)
    top = top_of_each_period(boards)
    if settings.print == "json":
        sys.stdout.write(as_json({"history": records(top), "warnings": boards.last.run.warnings}))
    elif settings.print == "csv":
        sys.stdout.write(as_csv(top.column_names, records(top)))
    else:
        sys.stdout.write(board_table(boards.last.run, top.column_names, records(top)))

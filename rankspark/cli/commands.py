"""What the commands that need Spark do."""

import sys
from dataclasses import asdict

from pyspark.sql import SparkSession

from rankspark.cli import printing
from rankspark.cli.terminal import tell_of_passes
from rankspark.evaluation.holdout import evaluate
from rankspark.job.incremental import IncrementalSource
from rankspark.job.journal import Journal, logger
from rankspark.job.pipeline import run_job
from rankspark.job.scores import top_rows
from rankspark.job.sources import FileSource, Source, catalog_source
from rankspark.publish.formats import as_csv, as_json, records
from rankspark.session import spark_session
from rankspark.settings.ranking import EvaluateCommand, RankCommand
from rankspark.settings.tools import SimulateCommand
from rankspark.simulate import simulate


def source_of(spark: SparkSession, settings: RankCommand | EvaluateCommand) -> Source:
    if settings.format == "table":
        return catalog_source(spark, settings)
    return (IncrementalSource if getattr(settings, "incremental", False) else FileSource)(spark, settings)


def _journal(settings: RankCommand | EvaluateCommand) -> Journal:
    if settings.verbose:
        tell_of_passes()
    return Journal()


def run_rank(settings: RankCommand) -> None:
    journal = _journal(settings)
    with spark_session(settings) as spark:
        run, rows = run_job(spark, source_of(spark, settings), settings, journal)
    for line in printing.summary(run):
        logger.info("%s", line)
    if settings.output:
        logger.info("Published %s/runs/%s", settings.output.rstrip("/"), run.run)
    top = top_rows(rows, run.group_columns, settings.top_k)
    printing.print_board(run, top.column_names, records(top), settings.print)


def run_simulate(settings: SimulateCommand) -> None:
    with spark_session(settings) as spark:
        simulate(spark, settings)
    folder = settings.output.rstrip("/")
    print(f"Wrote {settings.observations:,} rankings to {folder}/log and the true scores to {folder}/truth.")


def run_evaluate(settings: EvaluateCommand) -> None:
    with spark_session(settings) as spark:
        found = evaluate(spark, source_of(spark, settings), settings, _journal(settings))
    columns = list(found.results[0])
    if settings.print == "json":
        sys.stdout.write(as_json(asdict(found)))
    elif settings.print == "csv":
        sys.stdout.write(as_csv(columns, found.results))
    else:
        shown = [name for name in columns if name != "half_life" or settings.half_lives]
        which = f"from {found.held_out_from[:10]} on" if found.held_out_from else "at random"
        print(
            f"{printing.table(shown, found.results)}\n"
            f"Fitted {found.fitted:,} observations and held out {found.held_out:,} {which}. "
            f"Equal scores have a log_loss of {found.baseline_log_loss:.4f}.\n"
            f"Unseen items: {found.unseen_items:,}. "
            f"Without them, {found.scored:,} held-out observations were scored."
        )

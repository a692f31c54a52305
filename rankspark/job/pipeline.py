"""The ranking job. The command, spark-submit and the library all come through here."""

from contextlib import ExitStack
from dataclasses import replace
from typing import TypeVar

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from rankspark.errors import SettingsError
from rankspark.ingest.columns import plain
from rankspark.job import scores
from rankspark.job.accounting import check_rows
from rankspark.job.curation import Curation
from rankspark.job.draws import learned_draw_rate
from rankspark.job.failures import SPARK_FAILURES, explained
from rankspark.job.fit import Fit
from rankspark.job.items import Items
from rankspark.job.journal import Journal
from rankspark.job.outcome import Outcome
from rankspark.job.publisher import Publisher
from rankspark.job.reading import Log
from rankspark.job.sources import Packing, Source
from rankspark.numerics import compiled
from rankspark.numerics.methods import METHODS
from rankspark.publish.catalog import OutputTable
from rankspark.publish.store import Store
from rankspark.results import Results
from rankspark.settings.ranking import FitSettings, RankSettings

Chosen = TypeVar("Chosen", bound=FitSettings)


def read_with_proof(source: Source, packing: Packing, store: Store | None) -> Log:
    """Only a log whose dates prove to be ambiguous pays for the search of others that settle them."""
    notes = len(packing.journal.notes)
    log = source.read(packing, store)
    if not log.census.reasons["ambiguous_time"]:
        return log
    del packing.journal.notes[notes:]
    return source.read(replace(packing, proves_dates=True), store)


def read_log(
    source: Source, settings: RankSettings, journal: Journal, cleanup: ExitStack, store: Store | None = None
) -> Log:
    if taken := [name for name in settings.group_by if plain(name) in scores.COLUMNS]:
        raise SettingsError(f"--group-by {taken[0]} has the name of a column of the board. Rename it.")
    method = METHODS[settings.method]
    if method.is_exact or settings.intervals:
        compiled.load_in_background()
    with journal.stage("read"), explained(settings):
        circles = method.reads_pairs and settings.intervals
        may_hold = settings.solve_on != "executors" and not settings.blocks
        packing = Packing(journal, cleanup, pairs=method.reads_pairs, circles=circles, may_hold=may_hold)
        return read_with_proof(source, packing, store)


def suited_to(log: Log, settings: Chosen) -> Chosen:
    """Only the log's columns tell whether it holds teams."""
    return settings.for_teams() if log.census.totals.of_teams else settings


def run_job(
    spark: SparkSession,
    source: Source,
    settings: RankSettings,
    journal: Journal,
    item_table: DataFrame | None = None,
    *,
    is_kept: bool = False,
) -> Results:
    """`item_table` stands in for the file of --items. Results that are kept or published can predict."""
    curation = Curation.read(spark, settings.items if item_table is None else item_table, settings.group_by)
    table = OutputTable.at(spark, settings) if settings.output_table else None
    with ExitStack() as cleanup:
        publisher = Publisher.at(spark, settings, journal) if settings.output else None
        log = read_log(source, settings, journal, cleanup, publisher.store if publisher else None)
        try:
            with journal.stage("items"):
                log = curation.merged(log, journal)
                check_rows(log, settings, journal)
                items, suited = Items.of(log), suited_to(log, settings)
            anchors = items.anchors(curation.resolved(settings.anchor))
            previous = publisher.previous_scores(items, log) if publisher else None
            with journal.stage("blocks"):
                weighted = log.decayed(settings.half_life, settings.as_of)
                fit = Fit(weighted, items, METHODS[suited.method], suited, cleanup)
        except SPARK_FAILURES:  # stored chunks are first opened here
            if not source.distrust_state():
                raise
            journal.warnings.clear()
            journal.notes.clear()
            return run_job(spark, source, settings, journal, item_table, is_kept=is_kept)
        with journal.stage("solve"):
            start = previous.scores if previous and source.is_incremental else None
            fitted = fit.solve(suited.prior, journal, start)

        outcome = Outcome(fit, fitted, curation, anchors, suited, journal)
        with journal.stage("board"):
            ranks = previous.ranks if previous else pa.nulls(len(items), pa.int64())
            rows = outcome.rows(previous_rank=ranks) if publisher else outcome.rows()
            outcome.review()
            draw_rate = learned_draw_rate(fit, fitted.solution.scores) if publisher or is_kept else None
            results = outcome.results(rows)
        run = replace(results.run, draw_rate=draw_rate, previous_run=previous.run if previous else None)
        results = replace(results, run=run)
        if publisher:
            publisher.guard_turnover(results)
        if table:
            with journal.stage("table"):
                table.write(results)
        return publisher.publish(results, log, source.save_state) if publisher else results

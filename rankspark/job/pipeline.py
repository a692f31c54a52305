"""The ranking job. The command, spark-submit and the library all come through here."""

from contextlib import ExitStack
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from rankspark import __version__
from rankspark.errors import SettingsError
from rankspark.ingest.columns import plain
from rankspark.job import scores
from rankspark.job.accounting import by_reason, check_rows
from rankspark.job.cautions import Review
from rankspark.job.curation import Curation
from rankspark.job.failures import SPARK_FAILURES, explained
from rankspark.job.fit import Fit, Fitted
from rankspark.job.items import Items
from rankspark.job.journal import Journal
from rankspark.job.publisher import Publisher
from rankspark.job.sources import Packing, Source
from rankspark.numerics import compiled
from rankspark.numerics.graph import Centring
from rankspark.numerics.methods import METHODS
from rankspark.numerics.ranks import ranks_of
from rankspark.numerics.sweeps import Ints
from rankspark.numerics.uncertainty import Question
from rankspark.period import as_datetime
from rankspark.publish.store import run_id
from rankspark.reasons import REJECTED, SKIPPED
from rankspark.run import FORMAT_VERSION, Run
from rankspark.settings.ranking import RankSettings

_CLOCK = pa.timestamp("us", "UTC")


def run_job(
    spark: SparkSession,
    source: Source,
    settings: RankSettings,
    journal: Journal,
    item_table: DataFrame | None = None,
) -> tuple[Run, pa.Table]:
    """`item_table` stands in for the file of --items."""
    if taken := [name for name in settings.group_by if plain(name) in scores.COLUMNS]:
        raise SettingsError(f"--group-by {taken[0]} has the name of a column of the board. Rename it.")
    method = METHODS[settings.method]
    if method.is_exact or settings.intervals:
        compiled.load_in_background()
    curation = Curation.read(spark, settings.items if item_table is None else item_table, settings.group_by)
    with ExitStack() as cleanup:
        publisher = Publisher.at(spark, settings, journal) if settings.output else None
        with journal.stage("read"), explained(settings):
            packing = Packing(
                journal, cleanup, pairs=method.reads_pairs, circles=method.reads_pairs and settings.intervals
            )
            log = source.read(packing, publisher.store if publisher else None)
        try:
            with journal.stage("items"):
                log = curation.merged(log, journal)
                check_rows(log, settings, journal)
                items = Items.of(log)
            anchors = items.anchors(curation.resolved(settings.anchor))
            previous = publisher.previous_scores(items, log) if publisher else None
            with journal.stage("blocks"):
                weighted = log.decayed(settings.half_life, settings.as_of)
                fit = Fit(weighted, items, method, settings, cleanup)
        except SPARK_FAILURES:  # stored chunks are first opened here
            if not source.distrust_state():
                raise
            journal.warnings.clear()
            journal.notes.clear()
            return run_job(spark, source, settings, journal, item_table)
        with journal.stage("solve"):
            start = previous.scores if previous and source.is_incremental else None
            fitted = fit.solve(settings.prior, journal, start)

        centring = Centring(items.groups, scores.is_ranked(items, log, settings) & ~curation.is_hidden(items))
        columns, ranks, interval_passes = _columns(fit, fitted, centring, anchors, settings, journal)
        if publisher:
            columns["previous_rank"] = previous.ranks if previous else pa.nulls(len(items), pa.int64())
        with journal.stage("board"):
            rows = scores.ranked_table(items, columns, ranks, curation.columns(items))
            Review(fit, fitted, settings, ranks, journal).tell(anchors)

        run = _record(fit, fitted, settings, journal)
        run = replace(run, interval_passes=interval_passes, display_columns=list(curation.display))
        if publisher:
            run = replace(run, previous_run=previous.run if previous else None)
            run = publisher.publish(run, rows, log, source.save_state)
    return run, rows


def _columns(
    fit: Fit, fitted: Fitted, centring: Centring, anchors: Ints, settings: RankSettings, journal: Journal
) -> tuple[dict[str, Any], Ints, int]:
    """The columns that follow from the fit, the ranks, and the passes that intervals took."""
    items, interval_passes = fit.items, 0
    columns = scores.score_columns(items, centring.centred(fitted.solution.scores), anchors, fit.components)
    ranks = ranks_of(columns["score"], items.groups, centring.ranked)
    if settings.intervals:
        with journal.stage("intervals"):
            top_k = len(items) if settings.top_k == "all" else min(settings.top_k, len(items))
            question = Question(top_k, settings.confidence, ranks, anchors)
            found, interval_passes = fit.uncertainty(fitted, centring, question)
            columns |= scores.interval_columns(columns["score"], found, centring.ranked, question)
    if settings.elo:
        columns |= scores.elo_columns(columns, settings.elo_base)
    if settings.time:
        columns["last_seen"] = items.census["last_seen"].cast(_CLOCK)
    return columns, ranks, interval_passes


def _record(fit: Fit, fitted: Fitted, settings: RankSettings, journal: Journal) -> Run:
    census, totals, solution = fit.log.census, fit.log.census.totals, fitted.solution
    rejected, skipped = by_reason(census, REJECTED), by_reason(census, SKIPPED)
    recorded: dict[str, Any] = settings.model_dump(mode="json")
    if "spark_conf" in recorded:  # storage keys are passed as Spark properties
        recorded["spark_conf"] = dict.fromkeys(recorded["spark_conf"], "…")
    return Run(
        format_version=FORMAT_VERSION,
        run=run_id(journal.started),
        version=__version__,
        started=journal.started.isoformat(),
        finished=datetime.now(UTC).isoformat(),
        settings=recorded,
        group_columns=list(fit.items.group_values),
        groups=len(fit.items.groups),
        items=len(fit.items),
        observations=totals.observations,
        mean_size=totals.counted_entries / totals.observations,
        choices=totals.choices,
        rows=totals.rows,
        used=totals.rows - census.reasons.total(),
        rejected=sum(rejected.values()),
        skipped=sum(skipped.values()),
        repaired=totals.repaired,
        rejected_by_reason=rejected,
        skipped_by_reason=skipped,
        outside_period=totals.outside,
        oldest=as_datetime(census.oldest).isoformat() if settings.time else None,
        newest=as_datetime(census.newest).isoformat() if settings.time else None,
        components=len(fit.components),
        passes=fitted.passes,
        interval_passes=0,
        residual=solution.error,
        convergence=journal.convergence,
        spectral_gap=solution.spectral_gap,
        solved_on="driver" if fit.on_driver else "executors",
        blocks=fit.block_count,
        previous_run=None,
        warnings=journal.warnings,
        notes=journal.notes,
        seconds=journal.seconds,
        learned_prior=asdict(fitted.belief) if fitted.belief else None,
        log_likelihood=fitted.model.log_likelihood(solution.scores) if fitted.model else None,
    )

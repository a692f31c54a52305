"""From a fit to its results: the board, the effects, and the record of the run."""

from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from rankspark import __version__
from rankspark.job import scores
from rankspark.job.accounting import by_reason
from rankspark.job.cautions import Review
from rankspark.job.curation import Curation
from rankspark.job.fit import Fit, Fitted, Intervals
from rankspark.job.journal import Journal
from rankspark.numerics.graph import Centring
from rankspark.numerics.ranks import ranks_of
from rankspark.numerics.sweeps import Ints
from rankspark.numerics.uncertainty import Question
from rankspark.period import as_datetime
from rankspark.publish.store import run_id
from rankspark.reasons import REJECTED, SKIPPED
from rankspark.results import Results
from rankspark.run import FORMAT_VERSION, Run
from rankspark.settings.ranking import RankSettings

_CLOCK = pa.timestamp("us", "UTC")


@dataclass
class Outcome:
    fit: Fit
    fitted: Fitted
    curation: Curation
    anchors: Ints
    settings: RankSettings
    journal: Journal

    def __post_init__(self) -> None:
        fit, settings, items = self.fit, self.settings, self.fit.items
        ranked = scores.is_ranked(items, fit.log, settings) & ~self.curation.is_hidden(items)
        centring = Centring(items.groups, ranked)
        origins = centring.on(self.anchors)
        self._point = fit.terms.parameters.centred(self.fitted.solution.scores, origins)
        self._columns = scores.score_columns(items, self._point[: len(items)], fit.components)
        self._ranks = ranks_of(self._columns["score"], items.groups, ranked)
        self._intervals: Intervals | None = None
        if settings.intervals:
            with self.journal.stage("intervals"):
                top_k = len(items) if settings.top_k == "all" else min(settings.top_k, len(items))
                question = Question(top_k, settings.confidence, self._ranks, self.anchors)
                self._intervals = fit.uncertainty(self.fitted, centring, origins, question)
                self._columns |= scores.interval_columns(
                    self._columns["score"], self._intervals.of_items, ranked, question
                )
        if settings.elo:
            self._columns |= scores.elo_columns(self._columns, settings.elo_base)
        if settings.time:
            self._columns["last_seen"] = items.census["last_seen"].cast(_CLOCK)

    @cached_property
    def _order(self) -> Ints:
        return scores.board_order(self.fit.items, self._columns["score"], self._ranks)

    def rows(self, **more: Any) -> pa.Table:
        """With `more` columns, which have a value for each item."""
        items = self.fit.items
        return scores.ranked_table(
            items, self._columns | more, self._ranks, self.curation.columns(items), self._order
        )

    def review(self) -> None:
        Review(self.fit, self.fitted, self.settings, self._ranks, self.journal).tell(self.anchors)

    def results(self, rows: pa.Table) -> Results:
        items, intervals = self.fit.items, self._intervals
        errors = intervals.shared_errors if intervals else None
        shifts = self._point[: len(items)] - self.fitted.solution.scores[: len(items)]
        run = _record(self.fit, self.fitted, self.settings, self.journal)
        return Results(
            replace(
                run,
                interval_passes=intervals.passes if intervals else 0,
                display_columns=list(self.curation.display),
            ),
            rows,
            self.fit.terms.table(self._point[len(items) :], errors, self.settings.confidence),
            newcomers=pa.table(
                items.group_values | {"score": items.groups.sums(shifts) / items.groups.sizes}
            ),
            aliases=self.curation.alias_table(),
            errors=self._errors(intervals) if intervals else None,
        )

    def _errors(self, intervals: Intervals) -> pa.Table:
        errors = intervals.of_items.errors
        loadings, rows = errors.joint.loadings, errors.joint.rows_of(self._order)
        lists = pa.ListArray.from_arrays(
            np.arange(len(loadings) + 1) * loadings.shape[1], loadings.astype(np.float32).ravel()
        )
        return pa.table(
            {"se": errors.centred[self._order], "loadings": lists.take(pa.array(rows, mask=rows < 0))}
        )


def _learned_prior(fitted: Fitted, settings: RankSettings) -> dict[str, Any] | None:
    if fitted.belief is None:
        return None
    learned = asdict(fitted.belief)
    factors = dict(zip(settings.factor, learned.pop("factor_spreads"), strict=True))
    return learned | ({"factor_spreads": factors} if factors else {})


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
        learned_prior=_learned_prior(fitted, settings),
        log_likelihood=fitted.model.log_likelihood(solution.scores) if fitted.model else None,
        repaired_then_skipped=totals.repaired_then_skipped,
        draws=totals.draws,
    )

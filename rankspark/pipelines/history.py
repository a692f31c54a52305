"""History: the board as of the end of each period, from one read of the log."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pyarrow as pa

from rankspark.blocks.periods import PeriodBlockBuilder
from rankspark.core.errors import InputError, RanksparkError, first_line
from rankspark.core.findings import Finding, StopError
from rankspark.core.progress import RunLog, logger
from rankspark.core.results import Results
from rankspark.core.run import Run
from rankspark.core.typing import Floats
from rankspark.dataset.dataset import Dataset
from rankspark.dataset.items import Items
from rankspark.dataset.periods import collect_if_small, datasets_by_period, list_period_ends, stretch_starts
from rankspark.dataset.vocabulary import Vocabulary
from rankspark.diagnostics.board import check_board, describe_categories
from rankspark.diagnostics.components import check_components
from rankspark.evaluation.half_life import settle_half_life
from rankspark.fitting.components import Boards
from rankspark.fitting.leaderboard import LeaderboardBuilder
from rankspark.fitting.problem import build_problem
from rankspark.pipelines.prepare import Inputs, Prepared, prepare
from rankspark.settings.commands import HistorySettings
from rankspark.settings.period import Period


@dataclass(frozen=True)
class HistoryTable:
    rows: pa.Table
    """`as_of`, then the board's columns: every item of every period, oldest first."""
    last: Results


class _Fitter:
    """Fits one period after another, each from the scores of the last."""

    def __init__(self, prepared: Prepared, builder: PeriodBlockBuilder) -> None:
        self._builder = builder
        self._item_metadata, self._request = prepared.item_metadata, prepared.requests[0]
        self._last: tuple[Vocabulary, Floats] | None = None
        self._last_run: Run | None = None
        self._linked_items = 0
        """How many the last period had, if each of its groups was one component."""

    def fit(self, dataset: Dataset, settings: HistorySettings, run_log: RunLog, *, is_last: bool) -> Results:
        if not dataset.stats.tables:
            raise InputError("The log is empty in this period.")
        items, item_metadata = Items.of(dataset), self._item_metadata
        anchors = items.anchors(item_metadata.resolve(settings.anchor))
        start = np.append(self._last[1], 0)[self._last[0](items.keys)] if self._last else None
        # Without a window, a period holds all of the last one's links.
        is_linked = not settings.window and len(items) == self._linked_items
        settings = settle_half_life(dataset, settings, self._request, run_log, self._last_run)
        with ExitStack() as cleanup:
            weighted = dataset.decayed(settings.half_life, settings.as_of)
            problem = build_problem(
                weighted,
                items,
                settings,
                self._request,
                cleanup,
                is_linked=is_linked,
                build=self._builder.build,
            )
            boards = Boards.of(problem, split=settings.split_components)
            run_log.add(*check_components(problem, boards, item_metadata.is_hidden(items)))
            run_log.raise_stops(settings.accept)
            estimate = problem.solve(run_log, start)
            self._linked_items = len(items) if len(problem.components) == len(items.groups) else 0
            self._last = items.vocabulary, estimate.solution.scores[: len(items)]
            pooled = LeaderboardBuilder(problem, estimate, boards, item_metadata, anchors, settings, run_log)
            board = pooled.by_category(cleanup)
            board.add_intervals()
            if is_last:
                run_log.add(*check_board(pooled), *describe_categories(board))
            results = board.results(board.rows())
        self._last_run = results.run
        return results


def rank_by_period(inputs: Inputs, settings: HistorySettings, run_log: RunLog) -> HistoryTable:
    """The source must ignore --window. A period that has no board is left out, with a warning."""
    with ExitStack() as cleanup:
        prepared = prepare(inputs, settings, run_log, cleanup)
        prepared.items.anchors(prepared.item_metadata.resolve(settings.anchor))
        ends = list_period_ends(prepared.dataset, settings.every, settings.as_of)
        periods = [settings.model_copy(update={"as_of": end}) for end in ends]
        log, spans = collect_if_small(prepared.dataset), [Period.of(own) for own in periods]
        parts = datasets_by_period(log, spans)
        builder = PeriodBlockBuilder(log, prepared.items, stretch_starts(spans), settings, cleanup)
        fitter, tables, failures, results = _Fitter(prepared, builder), [], [], None
        with run_log.stage("periods"):
            for own, part in zip(periods, parts, strict=True):
                day, is_last = date.fromisoformat(str(own.as_of)[:10]), own is periods[-1]
                logger.debug("as of %s", day)
                try:
                    own_log = run_log if is_last else RunLog(is_quiet=True, style=run_log.style)
                    results = fitter.fit(part, own, own_log, is_last=is_last)
                except RanksparkError as failure:
                    if is_last and isinstance(failure, StopError):
                        raise
                    failures.append((day, failure))
                else:
                    tables.append(results.scores.add_column(0, "as_of", pa.repeat(day, len(results.scores))))
    if results is None:
        raise failures[-1][1]
    if failures:
        day, cause = failures[-1]
        text = "{failed:,} of {periods:,} periods have no board."
        evidence = {
            "failed": len(failures),
            "periods": len(periods),
            "day": day.isoformat(),
            "cause": first_line(cause),
        }
        run_log.add(
            Finding("periods-without-board", "warning", text, evidence, detail="As of {day}: {cause}")
        )
    return HistoryTable(
        pa.concat_tables(tables), replace(results, run=results.run.with_findings(run_log.findings))
    )

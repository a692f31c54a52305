"""Each race runs rankspark and its rival on one log, and fails if their answers differ."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from pyspark.sql import functions as F

from rankspark.inputs import source_of
from rankspark.job.fit import Fit
from rankspark.job.items import Items
from rankspark.job.journal import Journal
from rankspark.job.sources import Packing
from rankspark.numerics.methods import METHODS
from rankspark.numerics.pairs import PairBlock
from rankspark.numerics.sweeps import VectorTotal
from rankspark.settings.ranking import RankCommand
from scripts.benchmarks import peers
from scripts.benchmarks.bench import Bench, Ranked, best, timed

BIG = "5M rankings of 8, 1M items"


def _agree(ours: Any, theirs: Any, within: float) -> str:
    gap = float(np.abs(np.asarray(ours) - theirs).max())
    if not gap <= within:
        raise SystemExit(f"The answers differ by {gap:.1e}, which is more than {within:g}.")
    return f"{gap:.0e}"


def _finds_truth(ranked: Ranked, at_least: float = 0.85) -> str:
    """For answers that rest on different circles, or different logs."""
    truth = pq.read_table(ranked.log.with_name("truth")).sort_by("item")["score"].to_numpy()
    rows = ranked.rows.filter(ranked.rows["observations"].to_numpy() >= 30)
    ids = np.array([int(str(item).removeprefix("item-")) for item in rows["item"].to_pylist()])
    correlation = np.corrcoef(rows["score"].to_numpy(), truth[ids])[0, 1]
    if not correlation >= at_least:
        raise SystemExit(f"The scores correlate with the truth at only {correlation:.2f}.")
    return f"r = {correlation:.3f}"


def _big_log(bench: Bench, times: int = 1, **design: Any) -> Path:
    items, observations = bench.scaled(times * 1_000_000), bench.scaled(times * 5_000_000)
    return bench.simulated(items=items, observations=observations, size=8, **design)


def _big(bench: Bench, log: Path | None = None, **options: Any) -> Ranked:
    return bench.rank(log or _big_log(bench), solve_on="executors", **options)


def choix(bench: Bench) -> None:
    log = bench.simulated(items=1000, observations=bench.scaled(1_000_000), size=8)
    ours = bench.rank(log, method="mle", prior=0)
    seconds, scores = best(lambda: peers.choix_scores(log, 1000))
    work, check = "1M rankings of 8, 1,000 items, `mle`", _agree(ours.scores, scores, 1e-4)
    bench.report(
        work, "choix", ours.seconds, seconds, at_most=1 / 45, cold=bench.cold_seconds(ours), check=check
    )


def evalica(bench: Bench) -> None:
    sides = [f"concat('item-', ranking[{place}]) AS {side}" for place, side in enumerate(("winner", "loser"))]
    for items, faster in ((129, 1.5), (10_000, 3)):
        rankings = bench.simulated(items=items, observations=bench.scaled(10_000_000), size=2)
        log = bench.derived(rankings, "pairs", lambda frame: frame.selectExpr(*sides))
        ours = bench.rank(log, method="mle", prior=0)
        seconds, scores = best(lambda: peers.evalica_scores(log))  # noqa: B023
        work = f"10M pairs, {items:,} text ids, `mle`"
        check = _agree(ours.scores, [scores[item] for item in sorted(scores)], 1e-3)
        bench.report(
            work,
            "evalica",
            ours.seconds,
            seconds,
            at_most=1 / faster,
            cold=bench.cold_seconds(ours),
            check=check,
        )


def scipy(bench: Bench) -> None:
    ours = _big(bench)
    seconds, _ = best(lambda: peers.scipy_solve(peers.scipy_matrix(ours.log)))
    check = _agree(
        ours.scores, peers.scipy_solve(peers.product_matrix(bench.spark, ours.log, ours.run.items)), 1e-5
    )
    work = f"{BIG} ({ours.run.passes} passes)"
    bench.report(
        work, "SciPy script", ours.seconds, seconds, at_most=2.5, cold=bench.cold_seconds(ours), check=check
    )


def exact(bench: Bench) -> None:
    ours = _big(bench, method="mle")
    work = f"{BIG}, `mle` ({ours.run.passes} passes)"
    bench.report(
        work, "Rank Centrality", ours.seconds, _big(bench).seconds, at_most=1, check=_finds_truth(ours)
    )


def learned(bench: Bench) -> None:
    """Learning starts from a spread of 1, so a log with another takes more rounds."""
    for spread, log in ((1, _big_log(bench)), (0.3, _big_log(bench, spread=0.3))):
        ours, fixed = _big(bench, log, prior="auto"), _big(bench, log, method="mle")
        work = f"{BIG}, spread {spread}, `--prior auto` ({ours.run.passes} passes)"
        bench.report(work, "`mle`", ours.seconds, fixed.seconds, at_most=2, check=_finds_truth(ours, 0.8))


def one_pass(bench: Bench) -> None:
    log = _big_log(bench)
    settings = RankCommand.of({"input": [log], "solve_on": "executors"})
    with ExitStack() as cleanup:
        read = source_of(bench.spark, settings).read(Packing(Journal(), cleanup, pairs=True), None)
        fit, matrix = (
            Fit(read, Items.of(read), METHODS[settings.method], settings, cleanup),
            peers.scipy_matrix(log),
        )
        ones = np.ones(len(fit.items))
        rounds = [
            (
                timed(lambda: fit.blocks.sweep(PairBlock.times, VectorTotal(len(ones)), ones)),
                timed(lambda: matrix @ ones),
            )
            for _ in range(15)
        ]
    ours, theirs = (median(both[side][0] for both in rounds) for side in (0, 1))
    check = _agree(rounds[0][0][1].sum(), rounds[0][1][1].sum(), 0)
    bench.report("One pass over that matrix", "SciPy mat-vec", ours, theirs, at_most=4, check=check)


def plain_spark(bench: Bench) -> None:
    ours = _big(bench)
    seconds, scores = best(lambda: peers.plain_spark_scores(bench.spark, ours.log, ours.run.passes))
    bench.report(
        BIG, "plain Spark", ours.seconds, seconds, at_most=1 / 6, check=_agree(ours.scores, scores, 1e-2)
    )


def text_ids(bench: Bench) -> None:
    named = "transform(ranking, item -> concat('item-', item)) AS ranking"
    ours = _big(bench, bench.derived(_big_log(bench), "text", lambda frame: frame.selectExpr(named)))
    bench.report(
        "The same with text ids",
        "integer ids",
        ours.seconds,
        _big(bench).seconds,
        at_most=2,
        check=_finds_truth(ours),
    )


def zipf(bench: Bench) -> None:
    ours = _big(bench, _big_log(bench, graph="zipf", zipf=1.04))
    busiest = ours.rows["observations"].to_numpy().max() / ours.run.observations
    work = f"Zipf popularity, one item in {busiest:.0%}"
    bench.report(work, "uniform", ours.seconds, _big(bench).seconds, at_most=1.5, check=_finds_truth(ours))


def ten_times(bench: Bench) -> None:
    ours = _big(bench, _big_log(bench, 10))
    work = "50M rankings of 8, 10M items"
    bench.report(
        work, "a tenth of it", ours.seconds, _big(bench).seconds, at_most=12, check=_finds_truth(ours)
    )


def intervals(bench: Bench) -> None:
    for method in ("rank-centrality", "mle"):
        plain = _big(bench, method=method) if method == "mle" else _big(bench)
        ours = _big(bench, method=method, intervals=True, top_k=100)
        work = f"{BIG}, `{method}` ({plain.run.passes} passes), intervals at top 100"
        bench.report(
            work,
            "no intervals",
            ours.seconds,
            plain.seconds,
            at_most=3,
            check=_agree(ours.scores, plain.scores, 2e-6),
        )


def groups(bench: Bench) -> None:
    """Each of 2,000 leagues of 50 items meets only itself."""
    rankings = bench.simulated(items=50, observations=bench.scaled(4_000_000), size=5)
    league = F.pmod(F.xxhash64("ranking"), F.lit(2000)).alias("league")
    ids = "transform(ranking, item -> item + 50 * league) AS ranking"
    log = bench.derived(
        rankings, "leagues", lambda frame: frame.select("ranking", league).selectExpr("league", ids)
    )
    ours, whole = bench.rank(log, group_by="league"), bench.rank(log)
    by_league = whole.scores.reshape(2000, 50)
    check = _agree(ours.scores, (by_league - by_league.mean(axis=1, keepdims=True)).ravel(), 1e-5)
    bench.report(
        "4M rankings of 5 in 2,000 groups", "one group", ours.seconds, whole.seconds, at_most=2, check=check
    )


def nightly(bench: Bench) -> None:
    rankings = bench.simulated(items=bench.scaled(100_000), observations=bench.scaled(20_666_667), size=5)
    day = F.date_add(F.lit("2024-01-01"), F.pmod(F.xxhash64("ranking"), F.lit(31)).cast("int"))
    log = bench.derived(rankings, "nights", lambda frame: frame.withColumn("day", day), "day")
    output = bench.folder / "nightly"
    shutil.rmtree(output, ignore_errors=True)
    bench.rank(log, time="day", as_of="2024-01-30", incremental=True, output=output / "kept")
    ours = bench.rank(log, time="day", as_of="2024-01-31", incremental=True, output=output / "kept")
    fresh = bench.rank(log, time="day", as_of="2024-01-31", output=output / "fresh")
    work = "Night 31, after 20M rankings of 5 over 100,000 items"
    bench.report(
        work,
        "a fresh run",
        ours.seconds,
        fresh.seconds,
        at_most=0.35,
        check=_agree(ours.scores, fresh.scores, 2e-6),
    )


def small(bench: Bench) -> None:
    """Both are whole processes."""
    log = Path(__file__).parents[2] / "examples/game-night.csv"
    program = (
        "import sys, pyspark.sql\n"
        "pyspark.sql.SparkSession.builder.getOrCreate().read.csv(sys.argv[1]).count()"
    )
    ours, theirs = (
        best(partial(subprocess.run, [sys.executable, *command, str(log)], check=True, capture_output=True))[
            0
        ]
        for command in (["-m", "rankspark", "rank"], ["-c", program])
    )
    bench.report("The example log, cold", "starting Spark and counting its rows", ours, theirs, at_most=2)


RACES: dict[str, Callable[[Bench], None]] = {
    race.__name__.replace("_", "-"): race
    for race in (
        small,
        choix,
        evalica,
        scipy,
        exact,
        learned,
        one_pass,
        plain_spark,
        text_ids,
        zipf,
        intervals,
        groups,
        nightly,
        ten_times,
    )
}

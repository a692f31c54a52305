"""Races on plain logs. Each runs rankspark and its rival on one log, and fails if their answers differ."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from pyspark.sql import functions as F

from rankspark.core.progress import RunLog
from rankspark.core.results import Results
from rankspark.fitting.problem import build_problem
from rankspark.numerics.data.pair_block import PairBlock
from rankspark.numerics.data.sweeps import VectorAccumulator
from rankspark.pipelines.history import rank_by_period
from rankspark.pipelines.prepare import Inputs, prepare
from rankspark.settings.commands import HistoryCommand, RankCommand
from rankspark.sources.inputs import source_of
from scripts.benchmarks import peers
from scripts.benchmarks.bench import Bench, agree, scores_of

BIG = "5M rankings of 8, 1M items"
SPECTRAL: dict[str, Any] = {"method": "rank-centrality"}
_EXACT = {"": "auto", ", `mle`": "mle"}
_METHODS = {", Rank Centrality": SPECTRAL, "": {}}
"""How a row of the table names each method. The default goes unnamed."""
PLAIN_ENVIRONMENT = dict(os.environ)
"""As it was before this process prepared it for its own Spark."""


def finds_truth(results: Results, log: Path, at_least: float = 0.85) -> str:
    """For answers that rest on different circles, or different logs."""
    truth = pq.read_table(log.with_name("truth")).sort_by("item")["score"].to_numpy()
    rows = results.scores.filter(results.scores["observations"].to_numpy() >= 30)
    ids = np.array([int(str(item).removeprefix("item-")) for item in rows["item"].to_pylist()])
    correlation = np.corrcoef(rows["score"].to_numpy(), truth[ids])[0, 1]
    if not correlation >= at_least:
        raise SystemExit(f"The scores correlate with the truth at only {correlation:.2f}.")
    return f"r = {correlation:.3f}"


def big_log(bench: Bench, times: int = 1, **design: Any) -> Path:
    items, observations = bench.scaled(times * 1_000_000), bench.scaled(times * 5_000_000)
    return bench.simulated(items=items, observations=observations, size=8, **design)


def _big(bench: Bench, log: Path | None = None, **options: Any) -> Callable[[], Results]:
    return bench.job(log or big_log(bench), solve_on="executors", **SPECTRAL | options)


def text_pairs(bench: Bench, items: int) -> Path:
    sides = [f"concat('item-', ranking[{place}]) AS {side}" for place, side in enumerate(("winner", "loser"))]
    rankings = bench.simulated(items=items, observations=bench.scaled(10_000_000), size=2)
    return bench.derived(rankings, "pairs", lambda frame: frame.selectExpr(*sides))


def few_items(bench: Bench) -> Path:
    return bench.simulated(items=1000, observations=bench.scaled(1_000_000), size=8)


def _exact_jobs(bench: Bench, log: Path) -> list[Callable[[], Results]]:
    """Without a prior, as the peers have none."""
    return [bench.job(log, method=method, prior=0) for method in _EXACT.values()]


def choix(bench: Bench) -> None:
    log = few_items(bench)
    *ours, theirs = bench.race(*_exact_jobs(bench, log), lambda: peers.choix_scores(log, 1000))
    for how, each in zip(_EXACT, ours, strict=True):
        check = agree(scores_of(each.value), theirs.value, 1e-4)
        bench.report(
            f"1M rankings of 8, 1,000 items{how}", "choix", each, theirs, at_most=1 / 30, check=check
        )


def evalica(bench: Bench) -> None:
    log = text_pairs(bench, 10_000)
    *ours, theirs = bench.race(*_exact_jobs(bench, log), partial(peers.evalica_scores, log))
    for how, each in zip(_EXACT, ours, strict=True):
        check = agree(scores_of(each.value), [theirs.value[item] for item in sorted(theirs.value)], 1e-3)
        bench.report(f"10M pairs, 10,000 text ids{how}", "evalica", each, theirs, at_most=1 / 4, check=check)


def reading(bench: Bench) -> None:
    log = text_pairs(bench, 10_000)
    scan = partial(peers.rows_scanned, partial(bench.spark.read.parquet, str(log)))
    ours, theirs = bench.race(bench.read(log, method="mle"), scan)
    check = agree(ours.value, theirs.value, 0)
    bench.report(
        "Reading those pairs", "Spark's bare scan into Arrow", ours, theirs, at_most=1.6, check=check
    )


def million(bench: Bench) -> None:
    """One race of many sides, since most are measured against the same run."""
    log, zipf = big_log(bench), big_log(bench, graph="zipf", zipf=1.04)
    plain, script, of_zipf, exact, learned = bench.race(
        _big(bench),
        lambda: peers.scipy_solve(peers.scipy_matrix(log)),
        _big(bench, zipf),
        _big(bench, method="mle"),
        _big(bench, method="mle", prior="auto"),
    )
    on_our_circles = peers.scipy_solve(peers.product_matrix(bench.spark, log, plain.value.run.items))
    check = agree(scores_of(plain.value), on_our_circles, 1e-5)
    bench.report(BIG, "SciPy script", plain, script, at_most=2, check=check)
    for work, against, ours, theirs, its_log, at_most in (
        ("The same with Zipf popularity", "uniform", of_zipf, plain, zipf, 1.5),
        ("The same with `mle`", "Rank Centrality", exact, plain, log, 1),
        ("The same with `--prior auto`", "`mle`", learned, exact, log, 2),
    ):
        bench.report(work, against, ours, theirs, at_most=at_most, check=finds_truth(ours.value, its_log))


def text_ids(bench: Bench) -> None:
    log, named = big_log(bench), "transform(ranking, item -> concat('item-', item)) AS ranking"
    text = bench.derived(log, "text", lambda frame: frame.selectExpr(named))
    for how, method in _METHODS.items():
        ours, theirs = bench.race(bench.job(text, **method), bench.job(log, **method))
        check = finds_truth(ours.value, text)
        bench.report(f"{BIG}, text ids{how}", "integer ids", ours, theirs, at_most=1.4, check=check)


def default_method(bench: Bench) -> None:
    """The cost of leaving the choice to `auto`."""
    mixed = bench.simulated(items=1000, observations=bench.scaled(2_000_000), size=8)
    thin = bench.simulated(items=bench.scaled(400_000), observations=bench.scaled(2_000_000), size=8)
    for work, log in (("2M rankings of 8, 1,000 items", mixed), ("2M rankings of 8, 400,000 items", thin)):
        run = bench.job(log)().run
        ours, named = bench.race(
            bench.job(log), bench.job(log, method=run.method, prior=run.settings["prior"])
        )
        check = agree(scores_of(ours.value), scores_of(named.value), 2e-6)
        bench.report(f"{work}, by default", f"naming `{run.method}`", ours, named, at_most=1.2, check=check)


def one_file(bench: Bench) -> None:
    def long_form(files: int) -> Path:
        output = big_log(bench).with_name(f"csv-{files}")
        if not (output / "_SUCCESS").exists():
            rankings = bench.spark.read.parquet(str(big_log(bench))).repartition(files)
            rows = rankings.withColumn("event", F.monotonically_increasing_id())
            rows = rows.selectExpr("event", "posexplode(ranking)").selectExpr(
                "event", "col AS item", "pos + 1 AS place"
            )
            rows.write.csv(str(output), "overwrite", header=True)
        return output

    ours, theirs = bench.race(_big(bench, long_form(1)), _big(bench, long_form(16)))
    check = agree(scores_of(ours.value), scores_of(theirs.value), 2e-6)
    bench.report(f"{BIG}, as one long CSV file", "16 files", ours, theirs, at_most=1.3, check=check)


def ten_times(bench: Bench) -> None:
    log = big_log(bench, 10)
    tenth, ours, again = bench.race(_big(bench), _big(bench, log), _big(bench))
    tenth.rounds += again.rounds
    check = finds_truth(ours.value, log)
    bench.report("50M rankings of 8, 10M items", "a tenth of it", ours, tenth, at_most=11, check=check)


def one_pass(bench: Bench) -> None:
    log = big_log(bench)
    settings = RankCommand.of({"input": [log], "solve_on": "executors", "method": "rank-centrality"})
    with ExitStack() as cleanup:
        read = prepare(Inputs(bench.spark, source_of(bench.spark, settings)), settings, RunLog(), cleanup)
        fit = build_problem(read.dataset, read.items, settings, read.requests[0], cleanup)
        matrix = peers.scipy_matrix(log)
        ones = np.ones(len(fit.items))
        ours, theirs = bench.race(
            lambda: fit.blocks.sweep(PairBlock.times, VectorAccumulator(len(ones)), ones),
            lambda: matrix @ ones,
        )
    check = agree(ours.value.sum(), theirs.value.sum(), 0)
    bench.report("One pass over that matrix", "SciPy mat-vec", ours, theirs, at_most=4, check=check)


def plain_spark(bench: Bench) -> None:
    plain = partial(peers.plain_spark_scores, bench.spark, big_log(bench), _big(bench)().run.passes)
    ours, theirs = bench.race(_big(bench), plain)
    bench.report(
        BIG,
        "plain Spark",
        ours,
        theirs,
        at_most=1 / 6,
        check=agree(scores_of(ours.value), theirs.value, 1e-2),
    )


def intervals(bench: Bench) -> None:
    for method in ("rank-centrality", "mle"):
        ours, theirs = bench.race(
            _big(bench, method=method, intervals=True, top_k=100), _big(bench, method=method)
        )
        check = agree(scores_of(ours.value), scores_of(theirs.value), 2e-6)
        bench.report(
            f"{BIG}, `{method}`, intervals at top 100", "no intervals", ours, theirs, at_most=3, check=check
        )


def leagues(bench: Bench) -> Path:
    """Each of 2,000 leagues of 50 items meets only itself."""
    rankings = bench.simulated(items=50, observations=bench.scaled(4_000_000), size=5)
    league = F.pmod(F.xxhash64("ranking"), F.lit(2000)).alias("league")
    ids = "transform(ranking, item -> item + 50 * league) AS ranking"
    return bench.derived(
        rankings, "leagues", lambda frame: frame.select("ranking", league).selectExpr("league", ids)
    )


def groups(bench: Bench) -> None:
    log = leagues(bench)
    ours, whole = bench.race(
        bench.job(log, group_by="league", **SPECTRAL), bench.job(log, accept="components", **SPECTRAL)
    )
    by_league = scores_of(whole.value).reshape(2000, 50)
    check = agree(scores_of(ours.value), (by_league - by_league.mean(axis=1, keepdims=True)).ravel(), 1e-5)
    bench.report("4M rankings of 5 in 2,000 groups", "one group", ours, whole, at_most=2, check=check)


def _days(bench: Bench) -> Path:
    """31 of them, with 20M rankings in the first 30."""
    rankings = bench.simulated(items=bench.scaled(100_000), observations=bench.scaled(20_666_667), size=5)
    day = F.date_add(F.lit("2024-01-01"), F.pmod(F.xxhash64("ranking"), F.lit(31)).cast("int"))
    return bench.derived(rankings, "nights", lambda frame: frame.withColumn("day", day), "day")


def nightly(bench: Bench) -> None:
    log, output = _days(bench), bench.folder / "nightly"

    def night(**options: Any) -> Results:
        shutil.rmtree(output / "31", ignore_errors=True)
        shutil.copytree(output / "30", output / "31", copy_function=os.link)
        return bench.job(log, time="day", as_of="2024-01-31", output=output / "31", **options)()

    for how, method in _METHODS.items():
        shutil.rmtree(output, ignore_errors=True)
        bench.job(log, time="day", as_of="2024-01-30", incremental=True, output=output / "30", **method)()
        ours, fresh = bench.race(partial(night, incremental=True, **method), partial(night, **method))
        work = f"Night 31, after 20M rankings of 5 over 100,000 items{how}"
        check = agree(scores_of(ours.value), scores_of(fresh.value), 2e-6)
        bench.report(work, "a fresh run", ours, fresh, at_most=0.2, check=check)


def history(bench: Bench) -> None:
    log, period = _days(bench), SPECTRAL | {"time": "day", "as_of": "2024-01-30"}
    settings = HistoryCommand.of({"input": [log], "every": "1d", **period})
    ours, fresh = bench.race(
        lambda: rank_by_period(Inputs(bench.spark, source_of(bench.spark, settings)), settings, RunLog()),
        bench.job(log, **period),
    )
    early, rows = bench.job(log, time="day", as_of="2024-01-03", **SPECTRAL)(), ours.value.rows
    third = rows.filter(rows["as_of"].to_numpy() == np.datetime64("2024-01-03")).sort_by("item")["score"]
    check = agree(
        np.r_[third, scores_of(ours.value.last)], np.r_[scores_of(early), scores_of(fresh.value)], 2e-6
    )
    bench.report("30 periods of history over those 20M", "one fresh run", ours, fresh, at_most=3, check=check)


def small(bench: Bench) -> None:
    """Both are whole processes."""
    log = Path(__file__).parents[2] / "examples/game-night.csv"
    program = "import sys, pyspark.sql\n"
    program += "pyspark.sql.SparkSession.builder.getOrCreate().read.csv(sys.argv[1]).count()"

    def process(*arguments: str) -> Callable[[], object]:
        return partial(
            subprocess.run,
            [sys.executable, *arguments, str(log)],
            check=True,
            capture_output=True,
            env=PLAIN_ENVIRONMENT,
        )

    ours, theirs = bench.race(process("-m", "rankspark", "rank"), process("-c", program))
    bench.report("The example log, cold", "starting Spark and counting its rows", ours, theirs, at_most=1)


RACES = [small, choix, evalica, reading, million, one_pass, plain_spark, intervals, one_file, ten_times]
RACES += [text_ids, default_method, groups, nightly, history]

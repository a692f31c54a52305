"""One warm session, the logs that the races need, and the measurements that they make."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from rankspark.inputs import source_of
from rankspark.job.journal import Journal
from rankspark.job.pipeline import run_job
from rankspark.numerics.sweeps import Floats
from rankspark.run import Run
from rankspark.settings.base import flag
from rankspark.settings.ranking import RankCommand
from rankspark.settings.tools import SimulateCommand
from rankspark.simulate import simulate

Value = TypeVar("Value")
_RUNS = 3
_LONG_SECONDS = 100


def timed(work: Callable[[], Value]) -> tuple[float, Value]:
    start = time.perf_counter()
    value = work()
    return time.perf_counter() - start, value


def best(work: Callable[[], Value]) -> tuple[float, Value]:
    """The best of three runs, since the JVM is still compiling in the second. Long work stops sooner."""
    runs = [timed(work)]
    while len(runs) < _RUNS and sum(seconds for seconds, _ in runs) < _LONG_SECONDS:
        runs.append(timed(work))
    return min(runs, key=lambda run: run[0])


@dataclass(frozen=True)
class Ranked:
    seconds: float
    run: Run
    rows: pa.Table
    effects: pa.Table
    log: Path
    options: dict[str, Any]

    @property
    def scores(self) -> Floats:
        """In the order of the ids."""
        return self.rows.sort_by("item")["score"].to_numpy()


@dataclass
class Bench:
    spark: SparkSession
    folder: Path
    scale: float
    """Multiplies every log's observations, and the items of the large ones."""
    cold: bool
    results: list[str] = field(default_factory=list)
    _ranked: dict[str, Ranked] = field(default_factory=dict)

    def scaled(self, count: int) -> int:
        return round(count * self.scale)

    def simulated(self, **design: Any) -> Path:
        output = self.folder / "-".join(f"{name}-{value}" for name, value in design.items())
        if not (output / "truth" / "_SUCCESS").exists():
            simulate(self.spark, SimulateCommand.of({"output": output, **design}))
        return output / "log"

    def derived(
        self, log: Path, name: str, change: Callable[[DataFrame], DataFrame], *partitions: str
    ) -> Path:
        output = log.with_name(name)
        if not (output / "_SUCCESS").exists():
            change(self.spark.read.parquet(str(log))).write.parquet(
                str(output), "overwrite", list(partitions)
            )
        return output

    def rank(self, log: Path, **options: Any) -> Ranked:
        """From Parquet to the board, as the command does it. Races share a measurement."""
        key = repr((log, options))
        if key not in self._ranked:
            settings = RankCommand.of({"input": [log], **options})
            self.spark._jvm.System.gc()  # type: ignore[union-attr]  # frees the last run's shuffle files
            measure = timed if settings.output else best  # a published run changes the next
            seconds, results = measure(
                lambda: run_job(self.spark, source_of(self.spark, settings), settings, Journal())
            )
            run = results.run
            self._ranked[key] = Ranked(seconds, run, results.scores, results.effects, log, options)
            stages = ", ".join(f"{stage} {took:.1f}" for stage, took in run.seconds.items())
            print(
                f"  {log.parent.name}/{log.name} {options}\n    {seconds:.1f} s ({stages}); "
                f"{run.passes} + {run.interval_passes} passes on the {run.solved_on}",
                file=sys.stderr,
            )
        return self._ranked[key]

    def cold_seconds(self, ranked: Ranked) -> str:
        """The same job as a whole process, Spark's start included."""
        if not self.cold:
            return ""
        flags = [
            part for name, value in ranked.options.items() for part in (flag(name), value) if part is not True
        ]
        command = [sys.executable, "-m", "rankspark", "rank", str(ranked.log), *map(str, flags)]
        return f"{timed(lambda: subprocess.run(command, check=True, capture_output=True))[0]:.1f}"

    def report(
        self,
        work: str,
        against: str,
        ours: float,
        theirs: float,
        *,
        at_most: float,
        cold: str = "",
        check: str = "",
    ) -> None:
        """`at_most` is the target for our time over theirs."""

        def worded(ratio: float) -> str:
            return (
                f"{1 / ratio:.1f}× faster"
                if at_most < 0.7 and "fresh" not in against
                else f"{ratio:.2f}× its time"
            )

        verdict = "met" if ours / theirs <= at_most else "**missed**"
        cells = [
            work,
            against,
            f"{ours:.3g}",
            cold,
            f"{theirs:.3g}",
            worded(ours / theirs),
            f"{worded(at_most)}: {verdict}",
            check,
        ]
        self.results.append(f"| {' | '.join(cells)} |")
        print(self.results[-1], file=sys.stderr, flush=True)

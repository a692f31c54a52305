"""Race rankspark against its peers, check that they agree, and print the table of docs/performance.md.

Run it as `OPENBLAS_NUM_THREADS=1 python -m scripts.benchmark`, which is how the command runs too.
"""

import tempfile
from pathlib import Path

import click

from rankspark.session import spark_session
from rankspark.settings.base import SparkSettings
from scripts.benchmarks.bench import Bench
from scripts.benchmarks.races import RACES

_HEADER = "| Work | Against | Ours, s | Cold, s | Theirs, s | Ratio | Target | Check |\n" + "|---" * 8 + "|"


@click.command(help=__doc__)
@click.argument("races", nargs=-1, type=click.Choice(list(RACES)))
@click.option("--scale", default=1.0, help="Multiply the logs' sizes. The targets are for 1.")
@click.option("--logs", type=Path, help="Keep the generated logs here, and reuse them.")
@click.option("--cold/--no-cold", default=True, help="Also time whole processes.")
def main(races: tuple[str, ...], scale: float, logs: Path | None, cold: bool) -> None:
    settings = SparkSettings(spark_conf={"spark.driver.memory": "8g"})
    with tempfile.TemporaryDirectory() as scratch, spark_session(settings) as spark:
        bench = Bench(spark, (logs or Path(scratch)).resolve(), scale, cold)
        warm_up = bench.simulated(items=10_000, observations=300_000, size=8)
        for method in ("rank-centrality", "mle"):
            bench.rank(warm_up, method=method, solve_on="executors")
        for name in races or RACES:
            RACES[name](bench)
    print(_HEADER, *bench.results, sep="\n")


if __name__ == "__main__":
    main()

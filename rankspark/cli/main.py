"""The commands. Each imports what it needs when it runs, so that --help answers at once."""

import io
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NoReturn

import click

from rankspark import __version__
from rankspark.cli.options import Command, settings_from
from rankspark.cli.session import SubmittedStderr, is_submitted
from rankspark.errors import RanksparkError
from rankspark.settings.ranking import EvaluateCommand, RankCommand
from rankspark.settings.tools import PlanCommand, ShowCommand, SimulateCommand


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(__version__)
def rankspark() -> None:
    """Turn a log of races, matches, ballots, votes or clicks into a top-K leaderboard."""


@rankspark.command(cls=Command, settings=RankCommand)
def rank(**flags: Any) -> None:
    """Rank the items of a log, and print the board.

    INPUT is one or more files, folders or globs: Parquet, ORC, CSV, JSON or PrefLib.
    """
    settings = settings_from(RankCommand, flags)
    from rankspark.cli.commands import run_rank

    run_rank(settings)


@rankspark.command(cls=Command, settings=EvaluateCommand)
def evaluate(**flags: Any) -> None:
    """Compare methods, priors and half-lives on held-out observations."""
    settings = settings_from(EvaluateCommand, flags)
    from rankspark.cli.commands import run_evaluate

    run_evaluate(settings)


@rankspark.command(cls=Command, settings=SimulateCommand)
def simulate(**flags: Any) -> None:
    """Write a Plackett-Luce log, with its true scores beside it."""
    settings = settings_from(SimulateCommand, flags)
    from rankspark.cli.commands import run_simulate

    run_simulate(settings)


@rankspark.command(cls=Command, settings=PlanCommand)
def plan(**flags: Any) -> None:
    """Say how many observations a top K needs, or how many more a run needs."""
    settings = settings_from(PlanCommand, flags)
    if settings.from_:
        from rankspark.cli.stored import plan_from

        plan_from(settings.from_, settings)
        return
    from rankspark.planning import budget
    from rankspark.publish.formats import as_json

    planned = budget.plan(
        **settings.model_dump(include={"items", "size", "top_k", "gap", "confidence", "method"})
    )
    sys.stdout.write(
        as_json(asdict(planned)) if settings.print == "json" else budget.describe(planned) + "\n"
    )


@rankspark.command(cls=Command, settings=ShowCommand)
def show(**flags: Any) -> None:
    """Print the latest board in an --output folder. Fails if there is none, or it is too old."""
    settings = settings_from(ShowCommand, flags)
    from rankspark.cli import stored

    stored.show(settings)


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status."""
    from rankspark.cli.terminal import printable, progress

    try:
        with progress():
            return rankspark.main(list(arguments), "rankspark", standalone_mode=False) or 0
    except RanksparkError as failure:
        print("error:", "\n".join(map(printable, str(failure).split("\n"))), file=sys.stderr)
        return failure.exit_status
    except OSError as failure:  # such as a full disk, or a folder that may not be written
        print("error:", printable(str(failure)), file=sys.stderr)
        return 1
    except click.ClickException as failure:
        failure.show(sys.stderr)
        return failure.exit_code
    except click.Abort:
        return 130


def main(command: str | None = None) -> NoReturn:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, on cores that a pass needs
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    if is_submitted():
        sys.stderr = SubmittedStderr()
    status = run([command, *sys.argv[1:]] if command else sys.argv[1:])
    sys.stderr = sys.__stderr__
    sys.exit(status)

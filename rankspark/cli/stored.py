"""The commands that read an --output folder. On a local disk they need no Spark."""

import json
import sys
from dataclasses import asdict
from datetime import UTC, datetime, timedelta

from rankspark.cli import printing
from rankspark.cli.terminal import printable
from rankspark.errors import InputError
from rankspark.publish.formats import as_json
from rankspark.publish.opening import latest_run
from rankspark.settings.base import microseconds
from rankspark.settings.tools import PlanCommand, ShowCommand


def _in_words(age: timedelta) -> str:
    minutes = age / timedelta(minutes=1)
    return (
        f"{minutes:.0f} min"
        if minutes < 90
        else f"{minutes / 60:.1f} h"
        if minutes < 4320
        else f"{age.days} days"
    )


def show(settings: ShowCommand) -> None:
    with latest_run(settings.input[0], settings) as (store, run):
        top = json.loads(store.read(run.run, "top_k.json"))
        store.score_files(run.run)
    age = datetime.now(UTC) - datetime.fromisoformat(run.finished)
    is_stale = settings.max_age is not None and age > timedelta(microseconds=microseconds(settings.max_age))
    columns = list(top[0]) if top else ["rank", "item", "score"]
    printing.print_board(
        run, columns, top, settings.print, age_seconds=round(age.total_seconds()), stale=is_stale
    )
    health = [f"Run {run.run} finished {_in_words(age)} ago.", *printing.summary(run)]
    health += [f"warning: {warning}" for warning in run.warnings]
    print("", *map(printable, health), sep="\n", file=sys.stdout if settings.print == "table" else sys.stderr)
    if is_stale:
        raise InputError(
            f"The latest board is {_in_words(age)} old, which is past --max-age {settings.max_age}."
        )


def plan_from(location: str, settings: PlanCommand) -> None:
    # SciPy is slow to import, and `show` needs none.
    from rankspark.planning.estimates import Facts
    from rankspark.planning.followup import advise, describe

    with latest_run(location, settings) as (store, run):
        scores = store.scores(run.run)
    advice = advise(
        scores,
        Facts.of(run),
        **settings.model_dump(include=settings.model_fields_set & {"top_k", "confidence"}),
    )
    if settings.print == "json":
        groups = [asdict(one) for one in advice]
        sys.stdout.write(
            as_json({"run": run.run, **({"groups": groups} if run.group_columns else groups[0])})
        )
    else:
        print(*map(printable, describe(advice).split("\n")), sep="\n")

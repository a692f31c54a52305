"""Fills the templates. Everything shown is capped, so the page's size does not follow the log's."""

from functools import cache

import pyarrow as pa
from jinja2 import Environment, PackageLoader, StrictUndefined

from rankspark.report import record, wording
from rankspark.report.charts import descent
from rankspark.report.coverage import THIN, coverage
from rankspark.report.panels import listings, panels
from rankspark.report.standings import Standings
from rankspark.run import Run

_MOST_MESSAGES = 20


def render_report(run: Run, scores: pa.Table) -> str:
    """report.html, from run.json's fields and every item's row, sorted by group and then best first."""
    settings = run.settings
    standings = Standings(scores, run.group_columns)
    page = _templates().get_template("page.html")
    return page.render(
        run=run,
        settings=settings,
        source=record.source(settings),
        method=record.method(settings),
        groups=len(standings.starts),
        boards=panels(run, standings),
        listings=listings(standings),
        coverage=coverage(standings),
        reasons=record.reasons(run),
        descent=descent(run.convergence, settings["tolerance"]),
        in_force=record.settings_in_force(settings),
    )


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("rankspark.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(THIN=THIN, MOST_MESSAGES=_MOST_MESSAGES)
    environment.filters.update(
        brief=wording.brief,
        counted=wording.counted,
        day=wording.day,
        duration=wording.duration,
        moment=wording.moment,
        number=wording.number,
        percent=wording.percent,
        text=wording.text,
        without_secrets=record.without_secrets,
    )
    return environment

"""What goes to standard output."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from rich.cells import cell_len

from rankspark.cli.terminal import printable
from rankspark.publish.formats import as_csv, as_json
from rankspark.run import Run

Row = dict[str, Any]

_STYLES = {
    "worth": "#.4g",
    "elo": ".0f",
    "top_k_chance": ".0%",
    "prior": "g",
    "observations": ",",
    "accuracy": ".2%",
    "top_k_recovery": ".0%",
}
_ECHOED = {"score_low", "score_high", "elo_low", "elo_high", "se_exact"}
"""Left to the files, so that a table with intervals fits a terminal."""


def _cell(name: str, row: Row, verbatim: Sequence[str]) -> str:
    value = row[name]
    if value is None:
        return "-"
    if name == "last_seen":
        return value.removesuffix("+00:00").removesuffix("T00:00:00").replace("T", " ")[:16]
    if isinstance(value, str) or name in verbatim:
        return printable(str(value))
    if name == "top_k_chance" and not 0.01 <= value <= 0.99:  # nothing is certain
        return "<1%" if value < 0.01 else ">99%"
    written = format(value, _STYLES.get(name, "z.4f" if isinstance(value, float) else ""))
    return f"~{written}" if name == "se" and not row["se_exact"] else written


def table(columns: Sequence[str], rows: Sequence[Row], verbatim: Sequence[str] = ()) -> str:
    """Plain columns that are never wrapped or cut, whatever the terminal's width."""
    aligned = []
    for name in columns:
        cells = [printable(name), *(_cell(name, row, verbatim) for row in rows)]
        gaps = [-cell_len(cell) for cell in cells]
        width, is_text = -min(gaps), any(isinstance(row[name], str) for row in rows)
        padded = ((cell, " " * (width + gap)) for cell, gap in zip(cells, gaps, strict=True))
        aligned.append([cell + pad if is_text else pad + cell for cell, pad in padded])
    return "".join("  ".join(line).rstrip() + "\n" for line in zip(*aligned, strict=True))


def print_board(run: Run, columns: Sequence[str], top: Sequence[Row], form: str, **more: Any) -> None:
    if form == "json":
        sys.stdout.write(as_json({"run": asdict(run), "top": top, **more}))
    elif form == "csv":
        sys.stdout.write(as_csv(columns, top))
    else:
        hidden = _ECHOED | (set() if run.previous_run else {"previous_rank"})
        if run.settings["top_k"] == "all":  # everyone is in the top
            hidden |= {"verdict", "top_k_chance"}
        verbatim = [*run.group_columns, *run.display_columns]
        sys.stdout.write(table([name for name in columns if name not in hidden], top, verbatim))


def summary(run: Run) -> list[str]:
    def reasons(fate: str, by_reason: Mapping[str, int]) -> str:
        counts = ", ".join(f"{reason} {rows:,}" for reason, rows in by_reason.items())
        return f"{sum(by_reason.values()):,} {fate}" + (f" ({counts})" if counts else "")

    groups = f" in {run.groups:,} groups" if run.group_columns else ""
    outside = f"; {run.outside_period:,} more lie outside the period" if run.outside_period else ""
    return [
        f"Ranked {run.items:,} items{groups} from {run.observations:,} observations: "
        f"{run.settings['method']}, {run.passes} passes on the {run.solved_on}.",
        f"Of {run.rows:,} rows: {run.used:,} used, {reasons('skipped', run.skipped_by_reason)}, "
        f"{reasons('rejected', run.rejected_by_reason)}, "
        f"{run.repaired:,} repaired{outside}.",
    ]

"""A run's ranked items as arrays, with the standard errors that a plan needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, cast

import numpy as np
import pyarrow as pa
from scipy.special import digamma

from rankspark.core.results import board_starts
from rankspark.core.run import Run
from rankspark.core.typing import Floats, Ints
from rankspark.numerics.data.graph import Partition
from rankspark.numerics.estimators.methods import METHODS, MethodName
from rankspark.numerics.models.base import Breaking

ErrorSource = Literal["intervals", "anchored intervals", "counts"]


@dataclass(frozen=True)
class Facts:
    """What a plan needs to know of a run, beside its scores."""

    top_k: int | Literal["all"]
    confidence: float
    method: MethodName
    mean_size: float
    breaking: Breaking = "circular"
    group_columns: Sequence[str] = ()
    """Those that tell one board from another."""
    is_anchored: bool = False
    is_mostly_choices: bool = False

    @classmethod
    def of(cls, run: Run) -> "Facts":
        settings = run.settings
        return cls(
            top_k=settings["top_k"],
            confidence=settings["confidence"],
            method=cast(MethodName, run.method),
            mean_size=run.mean_size,
            breaking=settings["breaking"],
            group_columns=run.board_columns,
            is_anchored=settings["anchor"] is not None,
            is_mostly_choices=run.choices > run.observations / 2,
        )


@dataclass(frozen=True)
class Estimates:
    """Arrays over all rows of a run's scores, which are sorted by group and then by rank."""

    groups: Partition
    starts: Ints
    """Each group's first row."""
    observed: Floats
    """Each group's observations so far."""
    scores: Floats
    errors: Floats
    """Of scores that are centred in their group."""
    source: ErrorSource

    @classmethod
    def of(cls, table: pa.Table, run: Facts) -> "Estimates":
        starts, labels = np.unique(board_starts(table, run.group_columns), return_inverse=True)
        groups = Partition(labels)
        scores, seen = floats(table, "score"), np.maximum(floats(table, "observations"), 1)
        sizes = np.minimum(run.mean_size, groups.sizes).clip(2)
        observed = np.maximum(np.round(groups.sums(seen) / sizes), np.maximum.reduceat(seen, starts))

        worths = np.exp((scores - groups.per_item(np.maximum.reduceat(scores, starts))).clip(-60))
        strengths = worths / groups.per_item(groups.sums(worths * seen) / groups.sums(seen))
        guessed = _variance_of_one(strengths, groups.per_item(sizes), run) / seen
        if "se" not in table.column_names:
            errors = np.sqrt(guessed * groups.per_item(1 - 1 / groups.sizes))
            return cls(groups, starts, observed, scores, errors, "counts")
        errors = floats(table, "se")
        if not run.is_anchored:
            return cls(groups, starts, observed, scores, errors, "intervals")
        return cls(groups, starts, observed, scores, _centred(errors, guessed, groups), "anchored intervals")


def floats(table: pa.Table, column: str) -> Floats:
    """Nulls become NaN."""
    return table[column].cast(pa.float64(), safe=False).to_numpy()


def _variance_of_one(strengths: Floats, sizes: Floats, run: Facts) -> Floats:
    """A score's variance after one observation, for an item with `strengths` times its rivals' mean worth.

    For rankings, this is exact among equals, and grows as results become foregone.
    """
    rivals: Floats | float = sizes - 1
    if run.is_mostly_choices:
        return (strengths + rivals) ** 2 / (strengths * rivals)
    method = METHODS[run.method]
    breaking = run.breaking if method.reads_pairs else "luce" if method.is_exact else "full"
    if breaking == "luce":
        among_equals = 1 / (1 - (digamma(sizes + 1) + np.euler_gamma) / sizes)
    else:
        rivals = np.minimum(rivals, 2) if breaking == "circular" else rivals
        among_equals = 4 * (rivals + 2) / (3 * rivals)
    # A leader learns from an upset by any rival; a laggard mostly from the last few.
    chances = np.where(strengths > 1, rivals, np.minimum(rivals, 2))
    return among_equals + (strengths + 1 / strengths - 2) / chances


def _centred(errors: Floats, guessed: Floats, groups: Partition) -> Floats:
    """Split each variance against the anchor between the item and the anchor, as their counts suggest."""
    anchors = errors == 0
    anchored = groups.sums(anchors * 1.0) > 0
    scales = errors**2 / (guessed + groups.per_item(groups.sums(guessed * anchors)))
    typical = groups.sums(scales) / np.maximum(groups.sizes - 1, 1)
    variances = guessed * np.where(anchors, groups.per_item(typical), scales)
    return np.sqrt(variances * groups.per_item(1 - anchored / groups.sizes))

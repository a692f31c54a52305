"""All that --intervals adds: errors, then the law that they imply, then what that says of the ranks."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from rankspark.numerics.graph import Centring
from rankspark.numerics.intervals import Errors, standard_errors
from rankspark.numerics.learning import Belief
from rankspark.numerics.posterior import posterior_of
from rankspark.numerics.ranges import Ranges, rank_ranges
from rankspark.numerics.sandwich import Covariance
from rankspark.numerics.stages import ALL_PAIRS_SIZE
from rankspark.numerics.sweeps import Ints


@dataclass(frozen=True)
class Question:
    top_k: int
    confidence: float
    ranks: Ints
    """As the board shows them, with zero for none."""
    anchors: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    """At most one item for each group."""


@dataclass(frozen=True)
class Uncertainty:
    errors: Errors
    ranges: Ranges

    @classmethod
    def of(
        cls,
        sandwich: Covariance,
        centring: Centring,
        question: Question,
        *,
        appearances: Ints,
        largest: int,
        belief: Belief | None,
    ) -> Self:
        """`appearances` counts each item's observations, and `largest` is the size of the largest."""
        groups, ranked = centring.groups, centring.ranked
        errors = standard_errors(
            sandwich,
            centring,
            top_k=question.top_k,
            anchors=question.anchors,
            appearances=appearances,
            has_sparse_products=largest <= ALL_PAIRS_SIZE and not (belief and belief.lean),
        )
        posterior = posterior_of(sandwich, errors, groups, ranked, is_learned=belief is not None)
        ranges = rank_ranges(posterior, groups, ranked, question.top_k, question.confidence)
        # A lucky thin item may be placed higher than it is likely to belong, but a range holds its own rank.
        best, worst = np.minimum(ranges.best, question.ranks), np.maximum(ranges.worst, question.ranks)
        return cls(errors, Ranges(best, worst, ranges.top_k_chances))

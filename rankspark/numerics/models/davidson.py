"""How often a pair is drawn.

The fit counts a draw as half a win, so it gives p = wins + draws / 2. As in Davidson (1970), draws are taken
to be a fixed multiple of the geometric mean of the two sides' chances of winning. Those two facts decide all
three.
"""

from typing import Any

import numpy as np
from scipy.optimize import brentq

from rankspark.core.typing import Floats
from rankspark.numerics.models.choice_stages import ChoiceStages

_BINS = 2000
_HIGHEST_RATE = 0.99


def draw_chance(product: Any, rate: float) -> Any:
    """`product` is p(1 - p), as numbers or as a Spark column.

    `rate` is the chance of a draw between equals.
    """
    if not rate:
        return 0 * product
    # The chance is the positive root of spread · d² / 4 + d / 2 - product.
    spread = ((1 - rate) / rate) ** 2 - 1
    return 4 * product / (1 + (1 + 4 * spread * product) ** 0.5)


def tally(at: ChoiceStages) -> Floats:
    """Of pairs that were not merged: the weight in each bin of p(1 - p), and then that of the draws."""
    slab, products = at.slab, at.worths[0] * at.worths[1] / at.risk_total[0] ** 2
    bins = np.minimum((4 * _BINS * products).astype(np.intp), _BINS - 1)
    return np.r_[
        np.bincount(bins, slab.weight, _BINS), 0 if slab.drawn is None else slab.weight @ (slab.drawn > 0)
    ]


def draw_rate(tallied: Floats) -> float:
    """The rate between equals under which the log's pairs would have as many draws as they do."""
    weights, draws, products = tallied[:-1], tallied[-1], (np.arange(_BINS) + 0.5) / (4 * _BINS)

    def excess(rate: float) -> float:
        return float(weights @ draw_chance(products, rate) - draws)

    return _HIGHEST_RATE if excess(_HIGHEST_RATE) <= 0 else float(brentq(excess, 0, _HIGHEST_RATE))

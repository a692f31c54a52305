"""How many observations find the top K, and how many no method can do without."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, exp, log, log1p
from typing import Literal

from scipy.optimize import brentq
from scipy.special import rel_entr

from rankspark.core.limits import DRIVER_ENTRIES
from rankspark.numerics.estimators.choice import LEAST_OBSERVATIONS
from rankspark.numerics.estimators.methods import METHODS, MethodName
from rankspark.planning.recovery import Recovery

MARGIN = 1.5
"""Covers what `Recovery` leaves out: the prior, and the errors in the rivals' worths."""
_NARROWEST_GAP = 0.01
"""Below this, errors are normal, and the need grows with the inverse square of the gap in scores."""
_WIDEST_GAP = 0.9999
_UPSET_GAP = 0.97
"""Beyond this, one upset hands Rank Centrality a huge worth. The prior damps that, unlike the model."""


@dataclass(frozen=True)
class Plan:
    items: int
    size: int
    top_k: int
    gap: float
    confidence: float
    method: MethodName
    observations: int
    """Enough to get the whole top K right with chance `confidence`."""
    lower_bound: int
    """With fewer, no method can."""


def plan(
    items: int,
    size: int,
    top_k: int,
    gap: float,
    confidence: float = 0.95,
    method: MethodName | Literal["auto"] = "auto",
) -> Plan:
    """For complete rankings of uniformly random sets: `top_k` items at worth 1, and the rest at 1 - gap."""
    if method == "auto":
        exact = plan(items, size, top_k, gap, confidence, "mle")
        is_exact = _is_one_circle(items, size, "rank-centrality") or not _is_massive(exact)
        return exact if is_exact else plan(items, size, top_k, gap, confidence, "rank-centrality")
    modelled_gap = min(max(gap, _NARROWEST_GAP), _WIDEST_GAP)
    recovery = Recovery(items, size, top_k, modelled_gap, METHODS[method])
    if _is_one_circle(items, size, method):
        needed = _needed_on_one_circle(recovery, confidence)
    else:
        needed = _needed(recovery.miss_chance, confidence)
    narrowing = max(1.0, log1p(-modelled_gap) / log1p(-gap))
    needed *= MARGIN * narrowing * narrowing
    bound = fano_bound(items, size, top_k, gap, confidence)
    return Plan(items, size, top_k, gap, confidence, method, max(ceil(needed), bound, 1), bound)


def _is_massive(planned: Plan) -> bool:
    """Whether `rank` would choose Rank Centrality for this log. Uniformly random sets mix well."""
    entries = planned.observations * planned.size
    return entries > DRIVER_ENTRIES and entries / planned.items >= LEAST_OBSERVATIONS


def fano_bound(items: int, size: int, top_k: int, gap: float, confidence: float) -> int:
    """Theorem 1 of Jang et al. (2017), with a constant.

    Even told all of the top but one item, or all of the rest but one, a method must find the odd one out. A
    ranking is the order of exponential finishing times, so it tells no more than the odd item's time does.
    """
    distance = -log1p(-gap)
    if gap < 1e-4:  # the exact forms cancel, and this lies just above both
        faster = slower = (gap / (1 - gap)) ** 2 / 2
    else:
        faster, slower = distance - gap, gap / (1 - gap) - distance

    def to_find_one_of(candidates: int, divergence: float) -> float:
        guess = min(1 / candidates, confidence)
        information = rel_entr(confidence, guess) + rel_entr(1 - confidence, 1 - guess)
        return information * items / (size * divergence)

    return ceil(max(to_find_one_of(items - top_k + 1, faster), to_find_one_of(top_k + 1, slower)))


def _needed(miss_chance: Callable[[float], float], confidence: float) -> float:
    def excess(log_observations: float) -> float:
        return miss_chance(exp(log_observations)) - (1 - confidence)

    fewest, most = log(0.1), log(1e30)
    return exp(fewest if excess(fewest) <= 0 else brentq(excess, fewest, most, xtol=1e-6))


def _is_one_circle(items: int, size: int, method: MethodName) -> bool:
    return METHODS[method].reads_pairs and size == items > 3


def _needed_on_one_circle(recovery: Recovery, confidence: float) -> float:
    """When every observation holds all items, each item only ever meets the same two neighbours.

    Errors then add up round the circle like a Brownian bridge, and opposite items differ with (n + 8) / 8
    times the usual variance. Both estimates below err on the high side: one takes all errors for independent,
    and the other is the tail of the bridge's maximum, or of its range (Kuiper's) if both sides are many.
    """
    items, gap = recovery.items, recovery.gap
    independent = _needed(recovery.miss_chance, confidence) * (items + 8) / 8
    top_share = recovery.top_k / items
    uneven_links = 2 * top_share * (1 - top_share)
    variance = (items + 8) / 3 + items * uneven_links * gap**2 / (1 - gap) / 4

    def bridge_miss_chance(observations: float) -> float:
        squared = observations * log1p(-gap) ** 2 / variance
        return min(recovery.top_k, items - recovery.top_k, 2 * squared + 1) * exp(-squared / 2)

    return max(min(independent, _needed(bridge_miss_chance, confidence)), independent * 8 / (items + 8))


def describe(plan: Plan) -> str:
    each = plan.observations * plan.size / plan.items
    lines = [
        f"Plan for {plan.observations:,} observations of {plan.size:,} items each, "
        f"so that an item is in about {each:,.0f}.",
        f"Then {plan.method} finds the whole top {plan.top_k:,} of {plan.items:,} at least "
        f"{100 * plan.confidence:.10g}% of the time, if the rest are worth {100 * plan.gap:.10g}% less.",
        f"No method can promise that with fewer than {plan.lower_bound:,} (Fano's bound).",
        "This assumes complete rankings of sets that are drawn uniformly at random.",
    ]
    if _is_one_circle(plan.items, plan.size, plan.method):
        lines.append("Every observation holds all items, so there is only one circle. Try --method mle.")
    elif METHODS[plan.method].reads_pairs and plan.gap > _UPSET_GAP:
        lines.append("At so wide a gap this errs high, to outlast single upsets. --method mle needs less.")
    return "\n".join(lines)

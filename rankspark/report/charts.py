"""Where things go in the drawings, as percentages, so that they stretch while their labels do not."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rankspark.report.wording import figure

_MOST_TICKS = 5
_MOST_POINTS = 200


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    step: float

    @classmethod
    def around(
        cls, values: Iterable[float | None], least_step: float = 0.01, most_ticks: int = _MOST_TICKS
    ) -> "Axis":
        finite = [value for value in values if value is not None and math.isfinite(value)] or [0.0]
        margin = max(0.04 * (max(finite) - min(finite)), least_step / 2)
        low, high = min(finite) - margin, max(finite) + margin
        rough = max((high - low) / most_ticks, least_step)
        power = 10.0 ** math.floor(math.log10(rough))
        return cls(low, high, next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough))

    def at(self, value: float) -> float:
        return round(100 * min(max((value - self.low) / (self.high - self.low), 0.0), 1.0), 1)

    @property
    def ticks(self) -> list[float]:
        first, last = math.ceil(self.low / self.step), math.floor(self.high / self.step)
        return [multiple * self.step for multiple in range(first, last + 1)]

    def label(self, tick: float) -> str:
        return figure(tick, max(0, -math.floor(math.log10(self.step))))


@dataclass(frozen=True)
class ConvergenceChart:
    """The estimated error after each pass, on a log scale."""

    points: list[tuple[float, float]]
    levels: list[tuple[float, str]]
    passes: list[tuple[float, str]]
    tolerance: float


def chart_convergence(history: Sequence[Sequence[float | None]], tolerance: float) -> ConvergenceChart | None:
    # An error of exactly zero has no logarithm, so it is drawn well under the tolerance.
    known = [
        (done, math.log10(error or tolerance / 100))
        for done, error in history
        if done is not None and error is not None and math.isfinite(error)
    ]
    if not known:
        return None
    across = Axis.around((done for done, _ in known), least_step=1)
    up = Axis.around([math.log10(tolerance), *(power for _, power in known)], least_step=1)
    kept = [*known[: -1 : math.ceil(len(known) / _MOST_POINTS)], known[-1]]
    return ConvergenceChart(
        points=[(across.at(done), up.at(power)) for done, power in kept],
        levels=[(up.at(power), f"1e{power:.0f}" if power else "1") for power in up.ticks],
        passes=[(across.at(done), across.label(done)) for done in across.ticks],
        tolerance=up.at(math.log10(tolerance)),
    )

"""Accelerated updates: how the scores really change, given a step and the passes before it."""

from dataclasses import dataclass

import numpy as np

from rankspark.core.typing import Floats
from rankspark.numerics.data.sweeps import map_slices
from rankspark.numerics.models.base import GradientParts
from rankspark.numerics.solvers.search_direction import LONGEST_STEP, SearchDirection, longest

_HISTORY_FLOATS = 80_000_000


class AndersonMixing:
    """Go where the last few steps, taken as linear, say that the step would vanish.

    It starts afresh whenever its history would mislead.
    """

    _SETBACK = 4.0
    """A step so many times the shortest yet shows that the equations were not as linear as it took them."""
    _OVERLAP_DAMPING = 0.6
    """With no history, a step that corrects some errors twice is cut to a little over half."""

    def __init__(self, size: int) -> None:
        self._depth = int(np.clip(_HISTORY_FLOATS // size, 4, 20))
        self._target_changes = np.empty((self._depth, size))
        self._step_changes = np.empty((self._depth, size))
        self._gram = np.zeros((self._depth, self._depth))
        self.restart()

    @property
    def has_history(self) -> bool:
        return self._remembered > 0

    def restart(self) -> None:
        self._last: tuple[Floats, Floats] | None = None
        self._remembered = 0
        self.amplification = 1.0
        """The most that an update has exceeded the change of step it caused: error ≈ amplification · step."""
        self._shortest = np.inf

    def update(self, scores: Floats, step: SearchDirection, *, overlaps: bool) -> Floats:
        length = longest(step.vector)
        if step.follows_new_rule or length > self._SETBACK * self._shortest:
            self.restart()
        self._shortest = min(self._shortest, length)
        update = self._mix(scores, step.vector) - scores
        if overlaps and not self.has_history:
            update *= self._OVERLAP_DAMPING
        return update / max(1, longest(update) / max(length, LONGEST_STEP))

    def _mix(self, point: Floats, step: Floats) -> Floats:
        """The next point, given the plain step from this one."""
        last, self._last = self._last, (point, step)
        if last is None:
            return point + step
        last_point, last_step = last

        def squares(rows: slice) -> Floats:
            move, change = point[rows] - last_point[rows], step[rows] - last_step[rows]
            return np.array([move @ move, change @ change])

        distance, length = np.sqrt(np.sum(map_slices(squares, len(point)), axis=0))
        if length < 1e-150:
            return point + step
        self.amplification = max(self.amplification, float(distance / length))
        slot = self._remembered % self._depth
        self._remembered += 1
        buffered = min(self._remembered, self._depth)

        def remember(rows: slice) -> Floats:
            move, change = point[rows] - last_point[rows], step[rows] - last_step[rows]
            self._step_changes[slot, rows] = change / length
            self._target_changes[slot, rows] = (move + change) / length
            changes = self._step_changes[:buffered, rows]
            return np.array([changes @ changes[slot], changes @ step[rows]])

        with_newest, with_step = np.sum(map_slices(remember, len(point)), axis=0)
        self._gram[slot, :buffered] = self._gram[:buffered, slot] = with_newest
        blend = np.linalg.solve(self._gram[:buffered, :buffered] + 1e-10 * np.eye(buffered), with_step)
        return self._blend(point, step, blend)

    def _blend(self, point: Floats, step: Floats, blend: Floats) -> Floats:
        mixed = np.empty_like(point)

        def fill(rows: slice) -> None:
            mixed[rows] = point[rows] + step[rows] - blend @ self._target_changes[: len(blend), rows]

        map_slices(fill, len(point))
        return mixed


class Momentum:
    """Far from the peak, mixing has no use, and a steep ladder may have hundreds of units to go.

    So while steps keep pointing the way of the last update, a growing share of that update is added to them.
    """

    _MOST = 0.8

    def __init__(self) -> None:
        self._streak = 0

    def brake(self) -> None:
        """After an overshoot, the first step that agrees does not count."""
        self._streak = -1

    def push(self, step: Floats, last_update: Floats, *, is_far: bool) -> Floats | float:
        self._streak = self._streak + 1 if is_far and step @ last_update > 0 else 0
        if self._streak <= 1:
            return 0.0
        return min(self._MOST, (self._streak - 1) / (self._streak + 3)) * last_update  # Nesterov's schedule


@dataclass
class Backtracking:
    """A long update may pass the peak of a concave likelihood. The slopes at its ends tell how far."""

    _LEAST_KEPT = 0.2
    """The slope is far from linear over a long update, so its zero is not trusted to lie any nearer."""

    _uphill: float = 0.0
    """The slope at the start of the last update, or zero if that update needs no check."""

    def watch(self, parts: GradientParts, update: Floats, *, is_long: bool) -> None:
        self._uphill = float((parts.positive - parts.negative) @ update) if is_long else 0.0

    def share_to_keep(self, parts: GradientParts, update: Floats) -> float:
        """All of the update, unless it went more than twice as far as the peak along it."""
        if (
            self._uphill <= 0
            or (downhill := float((parts.negative - parts.positive) @ update)) <= self._uphill
        ):
            return 1.0
        share = max(self._LEAST_KEPT, self._uphill / (self._uphill + downhill))
        self._uphill *= share
        return share

"""Anderson mixing: go where the last few steps, taken as linear, say that the step would vanish."""

import numpy as np

from rankspark.numerics.sweeps import Floats

_HISTORY_FLOATS = 80_000_000


class Anderson:
    def __init__(self, size: int) -> None:
        self._depth = int(np.clip(_HISTORY_FLOATS // size, 4, 20))
        self._target_changes = np.empty((self._depth, size))
        self._step_changes = np.empty((self._depth, size))
        self._gram = np.zeros((self._depth, self._depth))
        self.forget()

    def forget(self) -> None:
        self._last: tuple[Floats, Floats] | None = None
        self.remembered = 0
        self.amplification = 1.0
        """The most that a move has exceeded the change of step it caused: error ≈ amplification · step."""

    def mix(self, point: Floats, step: Floats) -> Floats:
        """The next point, given the plain step from this one."""
        last, self._last = self._last, (point, step)
        if last is None:
            return point + step
        move, change = point - last[0], step - last[1]
        length = np.linalg.norm(change)
        if length < 1e-150:
            return point + step
        self.amplification = max(self.amplification, float(np.linalg.norm(move) / length))
        slot = self.remembered % self._depth
        self.remembered += 1
        held = min(self.remembered, self._depth)
        np.divide(change, length, out=self._step_changes[slot])
        np.divide(move + change, length, out=self._target_changes[slot])
        changes = self._step_changes[:held]
        self._gram[slot, :held] = self._gram[:held, slot] = changes @ changes[slot]
        blend = np.linalg.solve(self._gram[:held, :held] + 1e-10 * np.eye(held), changes @ step)
        return point + step - blend @ self._target_changes[:held]

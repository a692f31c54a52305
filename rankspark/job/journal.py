"""What a run has to tell: its stages, passes, warnings and notes."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

from rankspark.settings.base import instant

logger = logging.getLogger("rankspark")


@dataclass
class Journal:
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    seconds: dict[str, float] = field(default_factory=dict)
    convergence: list[tuple[int, float]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_quiet: bool = False
    """Whether its stages go unlogged."""

    @property
    def now(self) -> int:
        return instant(self.started)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        logger.debug("%s", name)
        start = time.perf_counter()
        yield
        elapsed = time.perf_counter() - start
        self.seconds[name] = round(self.seconds.get(name, 0) + elapsed, 3)
        logger.log(logging.DEBUG if self.is_quiet else logging.INFO, "%s: %.1f s", name, elapsed)

    def on_pass(self, number: int, error: float) -> None:
        self.convergence.append((number, error))
        logger.debug("pass %d: estimated error %.1e", number, error)

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        logger.warning("%s", message)

    def note(self, message: str) -> None:
        self.notes.append(message)
        logger.info("%s", message)

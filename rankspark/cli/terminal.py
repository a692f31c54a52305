"""Stages, passes and warnings, on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.status import Status
from rich.text import Text

from rankspark.report.text import printable


class _Handler(logging.Handler):
    """A terminal shows the current stage or pass in one line that changes. A log file can get every pass."""

    def __init__(self, console: Console, status: Status) -> None:
        super().__init__()
        self._console, self._status = console, status

    def emit(self, record: logging.LogRecord) -> None:
        message = printable(record.getMessage())
        if record.levelno >= logging.WARNING:
            self._console.print(Text.assemble(("warning: ", "yellow"), message))
        elif record.levelno >= logging.INFO:
            self._console.print(Text(message, "dim"))
        elif self._console.is_terminal:
            self._status.update(Text(message))
            self._status.start()
        elif message.startswith("pass "):
            self._console.print(Text(f"  {message}"))


@contextmanager
def progress() -> Iterator[None]:
    console, logger = Console(file=sys.stderr, soft_wrap=True), logging.getLogger("rankspark")
    status = console.status("")
    handler, level = _Handler(console, status), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG if console.is_terminal else logging.INFO)
    try:
        yield
    finally:
        status.stop()
        logger.removeHandler(handler)
        logger.setLevel(level)

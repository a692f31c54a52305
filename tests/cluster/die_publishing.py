"""Run by a test: the driver is killed just before its n-th change to the output folder takes effect."""

import os
import signal
import sys
from itertools import count
from pathlib import Path

from rankspark.cli.main import main
from rankspark.storage import LocalStorage


def deadly(change):
    def changed(*arguments):
        if next(steps) == fatal_step:
            os.killpg(0, signal.SIGKILL)
        return change(*arguments)

    return changed


if __name__ == "__main__":
    steps, fatal_step = count(), int(sys.argv.pop(1))
    Path.replace, LocalStorage.delete = deadly(Path.replace), deadly(LocalStorage.delete)
    main("rank")

"""Run by a test: the driver is killed just before its n-th change to the output folder takes effect."""

import os
import signal
import sys
from itertools import count
from pathlib import Path

from rankspark.cli.main import main
from rankspark.storage import LocalStorage


def die_at(fatal_step, die, replace=setattr):
    steps = count()

    def deadly(change):
        def changed(*arguments):
            if next(steps) == fatal_step:
                die()
            return change(*arguments)

        return changed

    replace(Path, "replace", deadly(Path.replace))
    replace(LocalStorage, "delete", deadly(LocalStorage.delete))


if __name__ == "__main__":
    die_at(int(sys.argv.pop(1)), lambda: os.killpg(0, signal.SIGKILL))
    main("rank")

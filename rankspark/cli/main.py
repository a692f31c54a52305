"""The entry point: run one command, and turn its failure into a message and an exit status."""

import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from rankspark.cli.group import rankspark
from rankspark.errors import RanksparkError
from rankspark.session import SubmittedStderr, is_submitted


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status."""
    from rankspark.cli.terminal import printable, progress

    try:
        with progress():
            return rankspark.main(list(arguments), "rankspark", standalone_mode=False) or 0
    except RanksparkError as failure:
        print("error:", "\n".join(map(printable, str(failure).split("\n"))), file=sys.stderr)
        return failure.exit_status
    except OSError as failure:  # such as a full disk, or a folder that may not be written
        print("error:", printable(str(failure)), file=sys.stderr)
        return 1
    except click.ClickException as failure:
        failure.show(sys.stderr)
        return failure.exit_code
    except click.Abort:
        return 130


def main(command: str | None = None) -> NoReturn:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, on cores that a pass needs
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    if is_submitted():
        sys.stderr = SubmittedStderr()
    status = run([command, *sys.argv[1:]] if command else sys.argv[1:])
    sys.stderr = sys.__stderr__
    sys.exit(status)

"""Run a command as if in a container with a memory limit, and print its peak: capped.py GB COMMAND...

The command is shown the limit in a mount namespace of its own, and this script enforces it as the kernel
would, by killing the process with the worst score. That takes no right to make control groups. Linux only.
"""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_SHOW_LIMIT = 'mount -t tmpfs limit /sys/fs/cgroup && echo "$0" > /sys/fs/cgroup/memory.max && exec "$@"'


def _family(process: int) -> Iterator[int]:
    yield process
    with suppress(OSError):  # it has just ended
        for children in Path(f"/proc/{process}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from _family(int(child))


def _usage(processes: Iterator[int], limit: int) -> list[tuple[int, int, int]]:
    """Each process's score, the bytes of it that the kernel could not reclaim, and its id."""
    found = []
    for process in processes:
        with suppress(OSError, IndexError):
            used = int(re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{process}/status").read_text())[0]) << 10
            adjustment = int(Path(f"/proc/{process}/oom_score_adj").read_text())
            found.append((used + adjustment * limit // 1000, used, process))
    return found


def main() -> None:
    limit, peak, start = int(float(sys.argv[1]) * 2**30), 0, time.perf_counter()
    namespace = ["unshare", "--map-root-user", "--mount", "sh", "-c", _SHOW_LIMIT, str(limit)]
    command = subprocess.Popen([*namespace, *sys.argv[2:]])
    while command.poll() is None:
        usage = _usage(_family(command.pid), limit)
        peak = max(peak, total := sum(used for _, used, _ in usage))
        if total > limit:
            with suppress(ProcessLookupError):
                os.kill(max(usage)[2], signal.SIGKILL)
        time.sleep(0.2)
    elapsed = time.perf_counter() - start
    print(f"Exit status {command.returncode} after {elapsed:.0f} s, at a peak of {peak / 2**30:.1f} GB")


if __name__ == "__main__":
    main()

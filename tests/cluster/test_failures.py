"""Real processes are killed, or race each other."""

import json
import shutil
import signal
import subprocess
import sys
from itertools import count

import pyarrow.parquet as pq
import pytest

from tests.cluster.conftest import ROOT, SPARK, board_of
from tests.logs import close_to, csv_of, drawn

pytestmark = pytest.mark.cluster


@pytest.mark.parametrize("method", ["rank-centrality", "mle"])
def test_lost_executors_change_nothing(command, execute, job, tmp_path, method):
    submit = (
        SPARK / "bin/spark-submit",
        "--master",
        "local-cluster[2,1,1536]",
        ROOT / "tests/cluster/lose_executors.py",
    )
    _, scores = board_of(execute(*submit, *job, "--method", method, "--solve-on", "executors", "--blocks", 4))
    assert {path.stem for path in tmp_path.glob("*.fired")} == {"building", "passing"}
    assert scores == close_to(command("rank", *job, "--method", method).scores)


def whole_board(command, out):
    shown = command("show", out, "--print", "json")
    folder = out / "runs" / shown.run["run"]
    assert pq.read_table(folder / "scores")["score"].to_pylist() == list(shown.scores.values())
    assert (folder / "report.html").read_text().rstrip().endswith("</html>")
    return shown.scores


def test_a_driver_killed_at_any_step_of_publishing_leaves_a_whole_board(
    command, rank, save, environment, tmp_path
):
    flags = (tmp_path / "log", "--incremental", "--keep-runs", 1, "--top-k", "all", "--output")
    save("log/1.csv", csv_of(drawn(1)))
    old = rank(*flags, tmp_path / "before").scores
    save("log/2.csv", csv_of([*drawn(2), "A>>B"]))
    new, seen = close_to(rank(tmp_path / "log").scores, 2e-6), []
    for step in count():
        out = shutil.copytree(tmp_path / "before", tmp_path / f"out-{step}")
        program = map(str, (sys.executable, ROOT / "tests/cluster/die_publishing.py", step, *flags, out))
        done = subprocess.run(list(program), env=environment, capture_output=True, start_new_session=True)
        if done.returncode == 0:
            break
        assert done.returncode == -signal.SIGKILL, done.stderr
        board = whole_board(command, out)
        seen.append("old" if board == old else "new" if board == new else board)
        assert rank(*flags, out).scores == new
        assert whole_board(command, out) == new
    switch = seen.index("new")
    assert switch >= 6
    assert seen == ["old"] * switch + ["new"] * (len(seen) - switch)


def test_two_runs_at_once_both_publish(command, environment, job, tmp_path):
    program = [
        sys.executable,
        "-m",
        "rankspark",
        "rank",
        *map(str, job),
        "--incremental",
        "--output",
        tmp_path / "out",
    ]
    rivals = [
        subprocess.Popen(program, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        for _ in range(2)
    ]
    runs = [board_of(rival.communicate()[0]) for rival in rivals]
    assert json.loads((tmp_path / "out/latest.json").read_text())["run"] == max(run["run"] for run, _ in runs)
    assert whole_board(command, tmp_path / "out") == close_to(runs[0][1], 2e-6)

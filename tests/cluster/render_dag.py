"""Run by scripts/compatibility: Airflow runs the example DAG, with programs that only take notes."""

import json
import os
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

ROOT = Path(__file__).parents[2]
NOTE_TAKER = '#!/bin/sh\necho "$(basename "$0") $*" >> "{notes}"\n'


def commands_of(home, logical_date):
    """What one run of the DAG starts."""
    notes = home / "notes"
    notes.write_text("")
    for program in (home / "bin/spark-submit", home / ".venv/bin/rankspark"):
        program.parent.mkdir(parents=True, exist_ok=True)
        program.write_text(NOTE_TAKER.format(notes=notes))
        program.chmod(0o755)
    test = f"import leaderboard, datetime; leaderboard.dag.test(logical_date={logical_date!r})"
    subprocess.run([sys.executable, "-c", test], cwd=home / "dags", check=True, stdout=subprocess.DEVNULL)
    return notes.read_text().splitlines()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "dags").mkdir()
        for name in ("conf", "jobs"):
            (home / name).symlink_to(ROOT / name)
        example = (ROOT / "conf/airflow_dag.py").read_text()
        (home / "dags/leaderboard.py").write_text(example.replace("/opt/rankspark", folder))
        os.environ |= {
            "AIRFLOW_HOME": folder,
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW_CONN_SPARK_DEFAULT": json.dumps({"conn_type": "spark", "host": "local"}),
            "PATH": f"{home}/bin:{os.environ['PATH']}",
        }
        subprocess.run([sys.executable, "-m", "airflow", "db", "migrate"], check=True, capture_output=True)
        by_hand = datetime.now(UTC).date() - timedelta(1)
        for logical_date, as_of in ((datetime(2025, 3, 1, 2, 30, tzinfo=UTC), "2025-02-28"), (None, by_hand)):
            submit, show = commands_of(home, logical_date)
            print(submit, show, sep="\n")
            assert submit.endswith(f"jobs/rank.py --config {home}/conf/nightly.toml --as-of {as_of}")
            assert "--conf spark.executor.cores=4" in submit and "--properties-file" not in submit
            assert show.startswith("rankspark show s3://")

"""Each night, rank the log up to the end of yesterday, then check that a board appeared. For Airflow 3."""

from datetime import datetime
from pathlib import Path

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

HOME = Path("/opt/rankspark")
# `ds` is the day on which the run starts, and a run that is triggered by hand may have none.
YESTERDAY = "{{ macros.ds_add((dag_run.logical_date or dag_run.run_after) | ds, -1) }}"
# As `properties_file`, these would replace the cluster's spark-defaults.conf.
LINES = (HOME / "conf/spark.properties").read_text().splitlines()
PROPERTIES = dict(line.split("=", 1) for line in LINES if line.startswith("spark."))

with DAG("leaderboard", schedule="30 2 * * *", start_date=datetime(2025, 1, 1), catchup=False) as dag:
    rank = SparkSubmitOperator(
        task_id="rank",
        application=str(HOME / "jobs/rank.py"),
        conf=PROPERTIES,
        application_args=["--config", str(HOME / "conf/nightly.toml"), "--as-of", YESTERDAY],
        retries=1,
    )
    check = BashOperator(
        task_id="check", bash_command=f"{HOME}/.venv/bin/rankspark show s3://games/leaderboard --max-age 6h"
    )
    rank >> check

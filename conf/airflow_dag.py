"""Rank each night, then check that a board appeared. Airflow's catch-up runs become backfills."""

from datetime import datetime

from airflow import DAG
from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.providers.standard.operators.bash import BashOperator

with DAG("leaderboard", schedule="30 2 * * *", start_date=datetime(2025, 1, 1), catchup=False):
    rank = SparkSubmitOperator(
        task_id="rank",
        application="/opt/rankspark/jobs/rank.py",
        properties_file="/opt/rankspark/conf/spark.properties",
        application_args=["--config", "/opt/rankspark/conf/nightly.toml", "--as-of", "{{ ds }}"],
        retries=1,
    )
    check = BashOperator(task_id="check", bash_command="rankspark show s3a://games/leaderboard --max-age 6h")
    rank >> check

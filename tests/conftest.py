import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from rankspark.cli.main import run
from rankspark.spark.machine import prepare_environment
from rankspark.spark.properties import READING, own_properties

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "spark" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("spark"))
            if "data" in item.fixturenames:
                item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """One session, set up as the command sets up its own; or the Connect server at RANKSPARK_TEST_REMOTE."""
    from pyspark.sql import SparkSession

    if remote := os.environ.get("RANKSPARK_TEST_REMOTE"):
        builder = SparkSession.builder.remote(remote)
    else:
        prepare_environment("local[2]")
        properties = READING | {
            "spark.driver.memory": "3g",
            # Thousands of small jobs never repay the thorough compiler, which would take a core to itself.
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=512m "
            "-XX:+UseSerialGC",
            "spark.sql.shuffle.partitions": "4",
            "spark.sql.codegen.cache.maxEntries": "2000",
            "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        }
        builder = SparkSession.builder.config(map=own_properties("local[2]", properties))
    started = builder.getOrCreate()
    yield started
    started.stop()


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def run(self):
        return self.json["run"]

    @property
    def top(self):
        return self.json["top"]

    @property
    def scores(self):
        return self.column("score")

    def column(self, name):
        return {row["item"]: row[name] for row in self.top}


@pytest.fixture
def offline(capsys):
    """Run a command in this process."""

    def command(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return command


@pytest.fixture
def command(spark, offline):
    """Run a command on the shared session."""
    return offline


@pytest.fixture
def rank(command):
    """`rankspark rank`, printing every item as JSON."""
    return lambda *arguments: command("rank", "--print", "json", "--top-k", "all", *arguments)


@pytest.fixture
def save(tmp_path):
    """Write a file in the test's folder, and return its path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip(f"the public logs are not at {DATA}")
    return DATA

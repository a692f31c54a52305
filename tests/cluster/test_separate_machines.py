"""A standalone cluster whose workers each have a disk of their own, by mount namespaces."""

import json
import sys

import pytest

from tests.cluster.conftest import ROOT, SPARK, free_ports, required
from tests.logs import close_to, csv_of, drawn

pytestmark = [pytest.mark.cluster, pytest.mark.skipif(sys.platform != "linux", reason="needs namespaces")]

DECOMMISSIONING = ("spark.decommission.enabled", "spark.storage.decommission.enabled")
DECOMMISSIONING += tuple(f"spark.storage.decommission.{kind}Blocks.enabled" for kind in ("rdd", "shuffle"))


def start_cluster(serve, environment, private):
    """The master's address, and each worker's process. Each sees an empty disk in place of `private`."""
    ports = iter(free_ports(8))

    def daemon(name, *arguments, wrapper=(), **variables):
        port = next(ports)
        program = (*wrapper, SPARK / "bin/spark-class", f"org.apache.spark.deploy.{name}")
        address = ("--host", "127.0.0.1", "--port", port, "--webui-port", next(ports))
        return port, serve(port, *program, *address, *arguments, env=environment | variables).pid

    port, _ = daemon("master.Master", SPARK_MASTER_OPTS="-Dspark.master.rest.enabled=false")
    master = f"spark://127.0.0.1:{port}"
    own_disk = (required("unshare"), "--map-root-user", "--mount")
    own_disk += ("sh", "-c", 'mount -t tmpfs disk "$0" && exec "$@"', private)
    flags = ("--cores", 1, "--memory", "1g", "--work-dir", private / "work", master)
    options = {"SPARK_WORKER_OPTS": "-Dspark.decommission.enabled=true"}
    return master, {
        name: daemon("worker.Worker", *flags, wrapper=own_disk, WORKER=name, **options)[1] for name in "abc"
    }


def test_workers_that_share_no_disk_and_leave_in_mid_solve(serve, execute, environment, rank, save, tmp_path):
    shared, private = tmp_path / "shared", tmp_path / "private"
    private.mkdir()
    save("shared/log/1.csv", csv_of([*drawn(1, items=60, count=400), "A>>B"]))
    save("shared/2.csv", csv_of(drawn(2, items=60, count=400)))
    environment |= {"SPARK_LOCAL_DIRS": str(private), "TMPDIR": str(private)}
    master, workers = start_cluster(serve, environment, private)

    # A pass waits for its blocks' executor however busy this machine is, so that only a departure moves them.
    properties = [*(f"{name}=true" for name in DECOMMISSIONING), "spark.locality.wait=120s"]
    properties += ["spark.shuffle.readHostLocalDisk=false"]  # Spark takes one address to mean one disk
    properties += ["spark.log.level=WARN", "spark.ui.enabled=false", "spark.sql.shuffle.partitions=3"]
    submit = (SPARK / "bin/spark-submit", "--master", master, *(f"--conf={each}" for each in properties))
    program = (ROOT / "tests/cluster/separate_machines.py", shared, private, json.dumps(workers))
    printed = execute(*submit, *program)
    seen = json.loads(next(line for line in printed.splitlines() if line.startswith('{"rejected"')))

    assert [json.loads(part)["reason"] for part in seen["rejected"]] == ["missing_item"]
    assert "where every executor can read it" in seen["private log"]
    assert "executors cannot reach" in seen["private state"]
    assert "executors cannot reach" in seen["unnoticed"]
    assert not seen["published privately"]

    assert "Read 1 of 2 files" in seen["storm"]["notes"][0]
    assert seen["storm"]["scores"] == close_to(rank(shared / "log").scores, 2e-6)
    first, *departures = (shared / "built").read_text().split("gone ")
    homes = {block: worker for worker, block in map(str.split, first.splitlines())}
    assert (len(first.splitlines()), len(homes), len(departures)) == (6, 6, 2)
    for gone, *lines in map(str.splitlines, departures):
        rebuilt = [tuple(reversed(line.split())) for line in lines]
        assert sorted(block for block, _ in rebuilt) == sorted(
            block for block in homes if homes[block] == gone
        )
        homes |= rebuilt

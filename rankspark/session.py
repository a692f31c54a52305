"""Start Spark for a command: quietly and sized for the machine, or as spark-submit has set it up."""

import io
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from rankspark.errors import RanksparkError, SettingsError
from rankspark.settings.base import SparkSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

READING = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "true",  # so that --where fails on a bad cast instead of dropping the row
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",  # item=007 stays 007
    "spark.sql.csv.parser.columnPruning.enabled": "false",  # pruning hides malformed rows
    "spark.sql.legacy.javaCharsets": "true",
    "spark.sql.legacy.codingErrorAction": "true",
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
    "spark.sql.files.ignoreCorruptFiles": "false",
}
"""How files are read. These hold under spark-submit too, since the result depends on them."""

_JVM_SHARE = 0.4
# Spark generates one method for all of the checks on a row. Past 8,000 bytes the JVM would interpret it,
# several times slower. So either the JVM is told to compile it anyway, or Spark to keep below that size.
_JVM_OPTIONS = (
    "-XX:+IgnoreUnrecognizedVMOptions -XX:-DontCompileHugeMethods "
    "-XX:+UseParallelGC -XX:+UseTransparentHugePages"
)
_SMALL_METHODS = {"spark.sql.codegen.hugeMethodLimit": "8000"}


def is_submitted() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ


class SubmittedStderr(io.TextIOBase):
    """spark-submit merges Python's standard error into standard output. The JVM's own stays apart."""

    def __init__(self) -> None:
        from pyspark import SparkContext

        SparkContext._ensure_initialized()
        self._jvm: Any = SparkContext._jvm

    def write(self, text: str) -> int:
        self._jvm.System.err.print("" + text)
        return len(text)


def _memory() -> int:
    sizes = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # not in a container, or it has no limit
            sizes.append(int(Path(limit).read_text()))
    return min(sizes)


def own_properties(master: str) -> dict[str, str]:
    """For a Spark that this process starts."""
    properties = {
        "spark.master": master,
        "spark.driver.memory": f"{max(1024, int(_memory() * _JVM_SHARE) >> 20)}m",
        "spark.driver.maxResultSize": "0",
        "spark.driver.extraJavaOptions": _JVM_OPTIONS,
        "spark.ui.showConsoleProgress": "false",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
    }
    if not master.startswith("local["):
        properties |= _SMALL_METHODS
    if master.startswith("local"):
        properties |= {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
        # Nothing crosses a network, and packed blobs hardly compress.
        properties |= {f"spark.{data}.compress": "false" for data in ("shuffle", "broadcast", "rdd")}
        properties |= dict.fromkeys(("spark.shuffle.checksum.enabled", "spark.broadcast.checksum"), "false")
        properties["spark.task.maxDirectResultSize"] = "64m"
    return properties


def prepare_environment(master: str) -> None:
    import pyspark

    java = Path(os.environ["JAVA_HOME"], "bin", "java") if os.environ.get("JAVA_HOME") else "java"
    if not shutil.which(java):
        raise RanksparkError(
            "Java 17 or later is needed: apt install openjdk-17-jre-headless, or brew install openjdk@17."
        )
    os.environ.setdefault("SPARK_HOME", str(Path(pyspark.__file__).parent))
    if master.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        # Workers then reuse their large arrays' memory, instead of faulting it in anew for each.
        os.environ.setdefault("MALLOC_MMAP_MAX_", "0")
        os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(1 << 30))
    if master.startswith("local") or "PYSPARK_PYTHON" not in os.environ:
        os.environ["PYSPARK_PYTHON"] = sys.executable


@contextmanager
def _children_write_to(log: IO[bytes]) -> Iterator[None]:
    kept = [os.dup(stream) for stream in (1, 2)]
    try:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
        yield
    finally:
        for stream, original in enumerate(kept, 1):
            os.dup2(original, stream)
            os.close(original)


def _start(properties: dict[str, Any], catalog: bool) -> "SparkSession":
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.config(map=properties)
    return (builder.enableHiveSupport() if catalog else builder).getOrCreate()


def _start_own(properties: dict[str, Any], catalog: bool, log: IO[bytes]) -> "SparkSession":
    try:
        with _children_write_to(log):
            return _start(properties, catalog)
    except Exception as failure:
        log.seek(0)
        said = f"{failure}\n{log.read().decode(errors='replace')}"
        if "UnsupportedClassVersionError" in said:
            raise RanksparkError(
                "This Java is too old. Install Java 17 or later, and point JAVA_HOME at it."
            ) from None
        causes = [line.strip(": ") for line in said.splitlines() if "Exception" in line or "Error" in line]
        cause = causes[0] if causes else said.strip().splitlines()[-1]
        raise SettingsError(f"Spark did not start: {cause}\nCheck --master and --spark-conf.") from None


def _running() -> "SparkSession | None":
    """This thread's session or, failing that, the program's."""
    from pyspark.errors import PySparkRuntimeError
    from pyspark.sql import SparkSession

    try:
        return SparkSession.active()
    except PySparkRuntimeError:
        return None


def _quieten() -> None:
    for noisy in ("DataFrameQueryContextLogger", "SQLQueryContextLogger", "py4j"):
        logging.getLogger(noisy).disabled = True


def _started(settings: SparkSettings) -> "SparkSession":
    _quieten()
    properties: dict[str, Any] = READING | settings.spark_conf
    catalog = (
        getattr(settings, "format", None) == "table" and "spark.sql.catalogImplementation" not in properties
    )
    if is_submitted():
        chosen = {"spark.master": settings.master} if settings.master else {}
        return _start(_SMALL_METHODS | properties | chosen, catalog)
    master = settings.master or str(properties.get("spark.master", "local[*]"))
    prepare_environment(master)
    with tempfile.TemporaryFile() as log:
        return _start_own({"spark.app.name": "rankspark"} | own_properties(master) | properties, catalog, log)


def library_session() -> "SparkSession":
    """The program's session. If it has none, one is started as for a command, and left running."""
    return _running() or _started(SparkSettings())


@contextmanager
def spark_session(settings: SparkSettings) -> Iterator["SparkSession"]:
    if running := _running():  # called from a program that owns the session
        _quieten()
        yield running
        return
    spark = _started(settings)
    try:
        yield spark
    finally:
        spark.stop()

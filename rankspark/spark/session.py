"""Start Spark for a command: quietly and sized for the machine, or as spark-submit has set it up."""

import io
import logging
import os
import signal
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread
from typing import IO, TYPE_CHECKING, Any

from rankspark.core.errors import RanksparkError, SettingsError, first_line
from rankspark.settings.base import Settings, SparkSettings
from rankspark.spark.machine import OLD_JAVA, make_first_victim, prepare_environment
from rankspark.spark.properties import BRIEF, READING, own_properties, submitted_savings
from rankspark.storage import local_path

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_BRIEF_BYTES = 4 << 20


def is_submitted() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ


class SubmittedStderr(io.TextIOBase):
    """spark-submit merges Python's standard error into standard output. The JVM's own stays apart."""

    def __init__(self) -> None:
        from rankspark.spark.internals import jvm

        self._jvm = jvm()

    def write(self, text: str) -> int:
        self._jvm.System.err.print("" + text)
        return len(text)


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


def _get_or_create(properties: dict[str, Any], catalog: bool) -> "SparkSession":
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.config(map=properties)
    on_interrupt = signal.getsignal(signal.SIGINT)
    spark = (builder.enableHiveSupport() if catalog else builder).getOrCreate()
    if callable(on_interrupt) and on_interrupt not in (
        signal.default_int_handler,
        signal.getsignal(signal.SIGINT),
    ):
        signal.signal(signal.SIGINT, on_interrupt)  # Spark has replaced the program's own
    return spark


def _start_own(properties: dict[str, Any], catalog: bool, log: IO[bytes]) -> "SparkSession":
    from rankspark.spark import internals

    try:
        with _children_write_to(log):
            spark = _get_or_create(properties, catalog)
    except Exception as failure:
        log.seek(0)
        said = f"{failure}\n{log.read().decode(errors='replace')}"
        if "UnsupportedClassVersionError" in said:
            raise RanksparkError(OLD_JAVA) from None
        causes = [line.strip(": ") for line in said.splitlines() if "Exception" in line or "Error" in line]
        cause = causes[0] if causes else said.strip().splitlines()[-1]
        raise SettingsError(f"Spark did not start: {cause}\nCheck --master and --spark-conf.") from None
    make_first_victim(internals.jvm_process_id(spark))
    internals.silence_accumulators(spark)
    return spark


def _server_of(settings: SparkSettings) -> str | None:
    """A master that was named comes before the environment's server."""
    return settings.remote or (None if settings.master else os.environ.get("SPARK_REMOTE"))


def _connect(server: str, properties: Mapping[str, Any]) -> "SparkSession":
    from pyspark.errors import PySparkException
    from pyspark.sql import SparkSession

    from rankspark.spark import internals

    try:
        internals.reach_server(server)
        os.environ["SPARK_REMOTE"] = server  # Spark refuses an address that differs from this one
        spark = SparkSession.builder.getOrCreate()
        for name, value in properties.items():
            spark.conf.set(name, value)
    except (ImportError, PySparkException) as failure:
        address = server.partition(";")[0]
        raise SettingsError(f"Spark Connect at {address} cannot be used: {first_line(failure)}") from None
    return spark


def running_session() -> "SparkSession | None":
    """This thread's session or, failing that, the program's."""
    if "pyspark" not in sys.modules:
        return None
    from pyspark.errors import PySparkRuntimeError
    from pyspark.sql import SparkSession

    from rankspark.spark.internals import is_stopped

    try:
        spark = SparkSession.active()
    except PySparkRuntimeError:
        return None
    return None if is_stopped(spark) else spark


def spark_locates(location: str, settings: SparkSettings) -> bool:
    """Whether Spark must be asked: a bare path follows its fs.defaultFS, and S3 may need its keys."""
    if settings.remote:
        return True
    if is_submitted() or local_path(location) != location:
        return is_submitted() or (location.startswith("s3://") and bool(settings.spark_conf))
    if spark := running_session():
        from rankspark.spark.internals import is_classic

        return is_classic(spark) or not Path(location).exists()
    is_configured = settings.spark_conf or {"HADOOP_CONF_DIR", "SPARK_CONF_DIR", "SPARK_REMOTE"} & set(
        os.environ
    )
    return bool(is_configured) and not Path(location).exists()


def _quieten() -> None:
    for noisy in ("DataFrameQueryContextLogger", "SQLQueryContextLogger", "py4j"):
        logging.getLogger(noisy).disabled = True


def _uses_catalog(settings: Settings) -> bool:
    return getattr(settings, "format", None) == "table" or bool(getattr(settings, "output_table", None))


def _is_brief(settings: SparkSettings) -> bool:
    files = [Path(path) for path in getattr(settings, "input", ())]
    are_files = bool(files) and all(map(os.path.isfile, files))
    return are_files and sum(file.stat().st_size for file in files) <= _BRIEF_BYTES


def _warm_up(spark: "SparkSession") -> None:
    """Load the classes that run a query, on the core that idles while the command's own query is planned."""
    from rankspark.spark.internals import arrow_rows

    with suppress(Exception):  # the command may have ended already
        arrow_rows(spark.range(1).selectExpr("array(cast(id AS string))"))


def _start_session(settings: SparkSettings, *, uses_catalog: bool) -> "SparkSession":
    _quieten()
    if server := _server_of(settings):
        return _connect(server, settings.spark_conf)
    properties: dict[str, Any] = READING | settings.spark_conf
    if settings.master:
        properties["spark.master"] = settings.master
    catalog = uses_catalog and "spark.sql.catalogImplementation" not in properties
    if is_submitted():
        return _get_or_create(submitted_savings(properties.get("spark.master")) | properties, catalog)
    master = str(properties.get("spark.master", "local[*]"))
    prepare_environment(master)
    is_brief = master.startswith("local[") and _is_brief(settings)
    own = own_properties(master, {"spark.app.name": "rankspark"} | (BRIEF if is_brief else {}) | properties)
    with tempfile.TemporaryFile() as log:
        spark = _start_own(own, catalog, log)
    if is_brief:
        Thread(target=_warm_up, args=[spark], name="rankspark-warmer", daemon=True).start()
    return spark


def library_session(settings: Settings | None = None) -> "SparkSession":
    """The program's session. If it has none, one is started as for a command, and left running."""
    return running_session() or _start_session(
        SparkSettings(), uses_catalog=bool(settings and _uses_catalog(settings))
    )


@contextmanager
def spark_session(settings: SparkSettings) -> Iterator["SparkSession"]:
    if running := running_session():  # called from a program that owns the session
        _quieten()
        yield running
        return
    spark = _start_session(settings, uses_catalog=_uses_catalog(settings))
    try:
        yield spark
    finally:
        with suppress(Exception):  # if the JVM has gone, the failure that came first says more
            spark.stop()

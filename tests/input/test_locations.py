"""Folders, globs, partitions and catalog tables."""

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet
import pytest

from rankspark.errors import InputError
from rankspark.ingest.files import list_files
from rankspark.storage import HadoopStorage
from tests.input.reading import fates, read, told


def test_each_file_is_listed_once_and_markers_and_output_never(spark, save, tmp_path):
    for name in ("a.csv", "deep/b.csv", "_SUCCESS", ".a.csv.crc", "_temporary/c.csv", "out/runs/1/top_k.csv"):
        save(name, "winner,loser\n")
    save("empty.csv", "")

    def names(*patterns):
        patterns = [f"{tmp_path}/{pattern}" for pattern in patterns]
        files = list_files(HadoopStorage(spark), patterns, None, str(tmp_path / "out"))
        return sorted(file.shown.removeprefix(f"{tmp_path}/") for file in files)

    assert names("") == names("*") == names("a.csv", "*.csv", "d*/?.csv") == ["a.csv", "deep/b.csv"]
    assert names("*.csv") == ["a.csv"]
    with pytest.raises(InputError, match=r"\*\.tsv: there is no such file"):
        names("a.csv", "*.tsv")


def test_partition_folders_are_columns_in_every_format(spark, save, tmp_path):
    save("league=007/year=2023/part.csv", "winner,loser\nA,B\n")
    save("league=007/year=2024/part.csv", "loser,winner\nA,C\n")
    save("league=a%2Fb/year=2024/part.jsonl", '{"winner": "D", "loser": "A"}\n')
    parquet = save("league=7/year=2024/part.parquet", "")
    pa.parquet.write_table(pa.table({"winner": ["E"], "loser": ["A"]}), parquet)
    rows = read(spark, tmp_path, group_by="league", where="year = 2024")
    assert {told(row): row.group.league for row in rows} == {"C>A": "007", "D>A": "a/b", "E>A": "7"}


def test_files_that_disagree_on_a_type_share_their_ids(spark, save, tmp_path):
    save("a.csv", "winner,loser\n1,2\n")
    pa.parquet.write_table(pa.table({"Loser": [3.0], "Winner": [1]}), tmp_path / "b.parquet")
    pa.orc.write_table(pa.table({"winner": ["2"], "loser": [3]}), tmp_path / "c.orc")
    assert sorted(fates(read(spark, tmp_path))) == ["1>2", "1>3", "2>3"]


def test_format_and_delimiter_can_be_named(spark, save):
    assert fates(read(spark, save("export", "winner~loser\nA,1~B\n"), format="csv", delimiter="~")) == [
        "A,1>B"
    ]


def test_catalog_tables(spark, rank):
    spark.sql("CREATE TABLE games USING parquet PARTITIONED BY (year) AS SELECT 1 winner, 2 loser, 2024 year")
    spark.sql("CREATE TEMPORARY VIEW more_games AS SELECT 2 LOSER, 3 WINNER")
    try:
        board = rank("default.games", "more_games", "--format", "table")
    finally:
        spark.sql("DROP TABLE games")
        spark.catalog.dropTempView("more_games")
    assert board.column("rank") == {1: 1, 3: 1, 2: 3}
    missing = rank("games", "--format", "table")
    assert missing.status == 3
    assert "The table cannot be read" in missing.err

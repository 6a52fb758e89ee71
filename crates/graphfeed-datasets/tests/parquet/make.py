"""Writes the Parquet files in the folders beside it, each with the library that names the folder.

usage: make.py

It needs pandas, pyarrow, polars, duckdb and pyspark, and Java for the last.
"""

import shutil
import tempfile
import uuid
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
from pyspark.sql import SparkSession

HERE = Path(__file__).parent
TIMES = [
    datetime(2024, 2, 1, tzinfo=UTC),
    datetime(2024, 2, 1, 0, 0, 1, 500_000, tzinfo=UTC),
    datetime(2024, 2, 2, tzinfo=UTC),
]
EDGES = {"source": [7, 8, 20], "target": [8, 20, 7], "amount": [0.5, 1.125, 12.0], "at": TIMES}
NODES = {
    "id": [20, 7, 8],
    "age": [45, 31, 28],
    "taste": [[3.0, 0.25], [1.0, 0.0], [2.0, -1.5]],
    "label": ["paid", "free", None],
}


def folder(name: str) -> Path:
    shutil.rmtree(HERE / name, ignore_errors=True)
    (HERE / name).mkdir()
    return HERE / name


def with_pandas(out: Path) -> None:
    edges, nodes = pd.DataFrame(EDGES), pd.DataFrame(NODES)
    edges["at"] = edges["at"].dt.tz_convert("Europe/Berlin").dt.as_unit("ns")
    edges.to_parquet(out / "edges.parquet")
    nodes.astype({"label": "category"}).to_parquet(out / "nodes.parquet")
    edges.to_parquet(out / "brotli.pq", compression="brotli")
    edges.to_parquet(out / "edges.parquet.gzip", compression="gzip")
    follows = pd.DataFrame({"fan": [8, 20, 7], "idol": [1, 2, 1]})
    follows.set_index("fan").to_parquet(out / "indexed_edges.parquet")

    ages = pd.DataFrame({"age": [31, 28, 45], "score": [0.5, 1.5, 2.5]})
    indexes = {
        "named": pd.Index([8, 20, 7], name="user"),
        "named_range": pd.RangeIndex(10, 40, 10, name="user"),
        "unnamed": pd.Index([8, 20, 7]),
        "unnamed_range": pd.RangeIndex(1, 4),
        "default": pd.RangeIndex(3),
    }
    for name, index in indexes.items():
        ages.set_axis(index).to_parquet(out / f"index_{name}.parquet")
    ages[["score", "age"]].to_parquet(out / "index_default_fractions.parquet")
    ages[["score", "age"]].set_axis(indexes["unnamed"]).to_parquet(
        out / "index_unnamed_fractions.parquet"
    )
    nodes.drop(columns="taste").iloc[[2, 0, 1]].to_parquet(out / "index_shuffled.parquet")


def with_polars(out: Path) -> None:
    pl.DataFrame(EDGES).write_parquet(out / "edges.parquet")
    types = {"id": pl.UInt32, "taste": pl.Array(pl.Float32, 2), "label": pl.Categorical}
    pl.DataFrame(NODES).cast(types).write_parquet(out / "nodes.parquet", compression="lz4")


def with_duckdb(out: Path) -> None:
    database = duckdb.connect()
    database.register("edges", pl.DataFrame(EDGES).to_arrow())
    database.register("nodes", pl.DataFrame(NODES).to_arrow())
    first, second = (
        uuid.UUID(int=number * 0x0123456789ABCDEF0011223344556677) for number in (1, 2)
    )
    queries = {
        "edges": """SELECT source::DECIMAL(38, 0) AS source, target::DECIMAL(9, 0) AS target,
            amount::DECIMAL(12, 3) AS amount, "at" FROM edges""",
        "nodes": "SELECT id::DECIMAL(18, 0) AS id, age, taste, label FROM nodes",
        "uuids": f"SELECT '{first}'::UUID AS source, '{second}'::UUID AS target",
    }
    for name, query in queries.items():
        database.sql(query).write_parquet(str(out / f"{name}.parquet"))


def with_spark(out: Path) -> None:
    builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    spark = builder.config("spark.driver.host", "127.0.0.1").getOrCreate()
    columns = {**EDGES, "source": [Decimal(number) for number in (7, 8, 20)]}
    tables = {
        "edges": (columns, "source decimal(20,0), target long, amount double, at timestamp"),
        "nodes": (NODES, "id long, age int, taste array<double>, label string"),
    }
    with tempfile.TemporaryDirectory() as scratch:
        for name, (table, schema) in tables.items():
            frame = spark.createDataFrame(list(zip(*table.values(), strict=True)), schema)
            frame.coalesce(1).write.parquet(f"{scratch}/{name}")
            # The name of Spark's one part differs each time.
            [part] = Path(scratch, name).glob("part-*.parquet")
            shutil.copy(part, out / f"{name}.parquet")
    spark.stop()


if __name__ == "__main__":
    with_pandas(folder("pandas"))
    with_polars(folder("polars"))
    with_duckdb(folder("duckdb"))
    with_spark(folder("spark"))

"""Opens what outputs_test.go wrote with pandas, DuckDB and Spark, and checks the types and values that each sees.

    open_outputs.py DIR
"""

import datetime
import decimal
import os
import sys
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
from pyspark.sql import SparkSession

ROWS = 3000

# Each column's type in Parquet: as pandas, DuckDB and Spark name it.
PARQUET_TYPES = {
    "id": ("int64", "BIGINT", "bigint"),
    "small": ("int8", "TINYINT", "tinyint"),
    "count": ("uint32", "UINTEGER", "bigint"),
    "whole": ("float64", "DOUBLE", "double"),
    "single": ("float32", "FLOAT", "float"),
    "maybe": ("float64", "DOUBLE", "double"),
    "flag": ("bool", "BOOLEAN", "boolean"),
    "price": ("object", "DECIMAL(12,2)", "decimal(12,2)"),
    "huge": ("object", "DECIMAL(30,3)", "decimal(30,3)"),
    "at": ("datetime64[us, UTC]", "TIMESTAMP WITH TIME ZONE", "timestamp"),
    "day": ("object", "DATE", "date"),
    "vector": ("object", "DOUBLE[]", "array<double>"),
    "tags": ("object", "MAP(VARCHAR, BIGINT)", "map<string,bigint>"),
    "place": ("object", "STRUCT(x BIGINT)", "struct<x:bigint>"),
}
# Text has no types, but each reader should guess these.
TEXT_TYPES = {name: PARQUET_TYPES[name] for name in ("id", "whole", "maybe", "flag")}

ROW_7 = {"id": 2**40 + 7, "small": -7, "count": 2**31, "whole": 7, "maybe": 0.25, "flag": False, "text": "größe, 7", "group": "c d"}
PARQUET_ROW_7 = ROW_7 | {
    "price": decimal.Decimal("0.02"),
    "huge": decimal.Decimal("-12345678901234567890.125"),
    "day": datetime.date(2026, 3, 1),
}


def check(what: str, got: Any, want: Any) -> None:
    if got != want:
        sys.exit(f"{what}: got {got!r}, want {want!r}")


def check_table(what: str, reader: int, types: dict[str, str], table: pd.DataFrame) -> None:
    parquet = "parquet" in what
    for name, want in (PARQUET_TYPES if parquet else TEXT_TYPES).items():
        check(f"{what}: the type of {name}", types[name], want[reader])
    check(f"{what}: ids", sorted(table["id"] - 2**40), list(range(ROWS)))
    check(f"{what}: nulls", int(table["maybe"].isna().sum()), ROWS // 2)
    row = table[table["id"] == 2**40 + 7].iloc[0]
    for name, value in (PARQUET_ROW_7 if parquet else ROW_7).items():
        check(f"{what}: {name}", row[name], value)
    if parquet:
        check(f"{what}: vector and place", (list(row["vector"]), row["place"]["x"]), ([0.5, 7], 7))


def with_pandas(path: Path, kind: str) -> None:
    if kind == "parquet":
        table = pd.read_parquet(path)
        check(f"pandas {path.name}: at", table["at"].min(), pd.Timestamp("2026-03-01T00:00:00.000001Z"))
    elif path.name.startswith("partitions"):
        return  # pandas reads no folders of text
    else:
        files = sorted(path.glob("part-*")) or [path]
        table = pd.concat([pd.read_csv(f) if kind == "csv" else pd.read_json(f, lines=True, dtype=False) for f in files])
    check_table(f"pandas {path.name}", 0, {str(name): str(dtype) for name, dtype in table.dtypes.items()}, table)


def with_duckdb(path: Path, kind: str) -> None:
    rows = duckdb.sql(f"from read_{kind.removesuffix('l')}('{path if path.is_file() else path / '**/part-*'}')")
    types = {name: str(dtype) for name, dtype in zip(rows.columns, rows.types, strict=True)}
    rows = rows.select('* exclude ("at")')
    check_table(f"DuckDB {path.name}", 1, types, pd.DataFrame(rows.fetchall(), columns=rows.columns))


def with_spark(spark: SparkSession, path: Path, kind: str) -> None:
    # Spark's own escape in CSV is a backslash.
    rows = spark.read.load(str(path), format=kind.removesuffix("l"), header=True, inferSchema=True, escape='"')
    check_table(f"Spark {path.name}", 2, dict(rows.dtypes), pd.DataFrame(rows.collect(), columns=rows.columns))


def main(folder: Path) -> None:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
    for path in sorted(folder.iterdir()):
        if path.suffix != ".npy" and path.stem not in ("empty", "large"):
            kind = next(kind for kind in ("parquet", "csv", "jsonl") if kind in path.name)
            with_pandas(path, kind)
            with_duckdb(path, kind)
            with_spark(spark, path, kind)

    empty = str(folder / "empty.parquet")
    shapes = pd.read_parquet(empty).shape, duckdb.read_parquet(empty).shape, spark.read.parquet(empty).toPandas().shape
    check("an empty table", shapes, ((0, 16),) * 3)

    # Several row groups, whose texts outgrow their dictionaries. Spark reads the file in pieces.
    large, words = str(folder / "large.parquet"), [f"word{i}" for i in range(600_000)]
    spark.conf.set("spark.sql.files.maxPartitionBytes", 500_000)
    check("pandas large.parquet", list(pd.read_parquet(large)["value"]) == words, True)
    check("DuckDB large.parquet", list(duckdb.read_parquet(large).df()["value"]) == words, True)
    check("Spark large.parquet", spark.read.parquet(large).selectExpr("sum(int(substr(value, 5)))").collect()[0][0], sum(range(600_000)))

    labels, vectors = np.load(folder / "labels.npy"), np.load(folder / "vectors.npy")
    check("labels.npy", (labels.dtype, labels.tolist()), (np.int64, list(range(ROWS))))
    check("vectors.npy", (vectors.dtype, vectors.tolist()), (np.float32, [[0.5, i] for i in range(ROWS)]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

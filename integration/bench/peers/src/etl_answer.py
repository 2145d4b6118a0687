"""Prints the number and a checksum of the rows of each table that the etl query wrote, in DuckDB or in Whorl.

    etl_answer.py OUT
"""

import sys
from pathlib import Path

import duckdb

COLUMNS = {
    "orders": "order_id, customer_id, country, ts, net::decimal(38, 4), clicks::bigint, refunds::bigint, day",
    "daily": "country, day, orders, net::decimal(38, 4), clicks::bigint, refunds::bigint",
    "top": "country, customer_id, net::decimal(38, 4)",
}


def main(out: Path) -> None:
    for name, columns in COLUMNS.items():
        files = out / ("orders/*/*.parquet" if name == "orders" else f"{name}/*.csv" if (out / name).is_dir() else f"{name}.csv")
        print(name, duckdb.sql(f"select count(*), sum(hash({columns})) from '{files}'").fetchone())


if __name__ == "__main__":
    main(Path(sys.argv[1]))

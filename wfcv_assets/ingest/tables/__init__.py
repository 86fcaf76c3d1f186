"""Text, Parquet, Feather, Excel and DBN files as tables, however they were packed or re-saved."""

from wfcv_assets.ingest.tables.numbers import parse_numbers, parse_prices, parse_volumes
from wfcv_assets.ingest.tables.read import MAX_ROWS, read_table, read_tables
from wfcv_assets.ingest.tables.table import NoTableError, Table

__all__ = [
    "MAX_ROWS",
    "NoTableError",
    "Table",
    "parse_numbers",
    "parse_prices",
    "parse_volumes",
    "read_table",
    "read_tables",
]

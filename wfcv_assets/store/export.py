"""Tables as files for other programs."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.tables.table import is_text
from wfcv_assets.store.files import replacing

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = r"^([=+\-@\t\r])"


def write_table(table: pd.DataFrame | pa.RecordBatchReader, path: Path) -> int:
    """Write a `.parquet` or `.csv` file, batch by batch, and return the number of rows."""
    suffix = path.suffix.lower()
    if suffix not in (".parquet", ".csv"):
        raise WfcvError(f"Cannot write {path}: the name must end in .parquet or .csv.")
    if isinstance(table, pd.DataFrame):
        table = pa.Table.from_pandas(table, preserve_index=False).to_reader()
    open_writer, prepare = (
        (pa.csv.CSVWriter, _for_spreadsheets)
        if suffix == ".csv"
        else (pa.parquet.ParquetWriter, pa.table)
    )
    rows = 0
    schema = prepare(table.schema.empty_table()).schema
    with replacing(path) as scratch, open_writer(scratch, schema) as writer:
        for batch in table:
            writer.write(prepare(batch))
            rows += batch.num_rows
    return rows


def _for_spreadsheets(batch: pa.RecordBatch | pa.Table) -> pa.Table:
    names = _as_text(pa.array(batch.schema.names)).to_pylist()
    return pa.table([_as_text(column) for column in batch.columns], names=names)


def _as_text(column: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(column, _FORMULA, r"'\1") if is_text(column) else column

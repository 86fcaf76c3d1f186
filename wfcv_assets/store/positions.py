"""The `position` of each row of `signals`.

A trade runs on from one fold into the next, so positions are not stored with the folds but beside
them, in one file with a row for each of theirs. Series from before there were any lack it.
"""

import pyarrow as pa

from wfcv_assets.store.held import Held
from wfcv_assets.store.manifests import OosManifest

POSITIONS = "positions.parquet"
# The other columns of `signals`. They stand here so that a status need not import the schemas.
SIGNAL_COLUMNS = "known_at ts fold prediction threshold direction contract raw_close tradable"


def latest_signals(published: Held[OosManifest]) -> pa.Table:
    """The rows of `signals` in the last fold that has any."""
    rows = published.read(published.names("oos/*.parquet")[-1], SIGNAL_COLUMNS.split())
    if POSITIONS not in published.checksums:
        return rows
    return rows.append_column("position", published.read(POSITIONS)["position"][-len(rows) :])

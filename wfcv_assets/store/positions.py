"""The `position` of each row of `signals`.

A trade runs on from one fold into the next, so positions are not stored with the folds but beside
them, in one file with a row for each of theirs. Series from before there were any lack it.
"""

import pyarrow as pa

from wfcv_assets.store.held import Held
from wfcv_assets.store.manifests import OosManifest

POSITIONS = "positions.parquet"


def latest_signals(published: Held[OosManifest]) -> pa.Table:
    """The rows of `signals` in the last fold that has any."""
    from wfcv_assets.store.schemas import columns_of  # pandera is slow to import

    rows = published.read(published.names("oos/*.parquet")[-1], columns_of("signals"))
    if POSITIONS not in published.checksums:
        return rows
    return rows.append_column("position", published.read(POSITIONS)["position"][-len(rows) :])

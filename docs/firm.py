"""A firm's code location, with two wfcv projects in it. See deployment.md."""

from pathlib import Path

import dagster as dg

import wfcv_assets as wfcv
from wfcv_assets.defs import build_definitions

RESEARCH = Path(__file__).parent / "research"


@dg.asset
def nq_files() -> None:
    """Stands for the firm's download from its vendor."""
    wfcv.synthetic_bars(16, "1h").to_parquet(RESEARCH / "equities/data/raw/nq.parquet")


defs = dg.Definitions.merge(
    dg.Definitions(assets=[nq_files], executor=dg.multiprocess_executor),
    build_definitions(RESEARCH / "equities", prefix="equities", upstream={"nq": nq_files}),
    build_definitions(RESEARCH / "rates", prefix="rates"),
)

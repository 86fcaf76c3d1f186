"""Everything that touches Dagster. See docs/deployment.md."""

from wfcv_assets.defs.definitions import build_definitions

__all__ = ["build_definitions"]

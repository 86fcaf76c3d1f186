"""Everything that touches Dagster. See docs/deployment.md."""

from typing import Any

__all__ = ["build_definitions"]


def __getattr__(name: str) -> Any:
    """A run with nothing to do comes through here too, and should not load every asset."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from wfcv_assets.defs.definitions import build_definitions

    return build_definitions

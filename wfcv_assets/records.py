"""Typed values that are stored as JSON, and digests of values."""

import json
from typing import Any

import xxhash
from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Frozen. NaN is kept, and a stored key that is no longer known is passed over."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants", defer_build=True)


def fingerprint(*parts: Any) -> str:
    """A digest of JSON-like values."""
    return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True, default=str).encode())

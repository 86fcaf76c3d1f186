"""Typed values that are stored as JSON, and digests of values."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import xxhash
from pydantic import BaseModel, ConfigDict

if TYPE_CHECKING:
    import numpy as np


class Record(BaseModel):
    """Frozen. NaN is kept, and a stored key that is no longer known is passed over."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants", defer_build=True)


def digest_of_arrays(arrays: Iterable["np.ndarray"]) -> str:
    """A digest of the bytes of these contiguous arrays."""
    digest = xxhash.xxh3_64()
    for array in arrays:
        digest.update(array.view("uint8").data)
    return digest.hexdigest()


def fingerprint(*parts: Any) -> str:
    """A digest of JSON-like values."""
    return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True, default=str).encode())

"""The one error that users are meant to read."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

# As the system, Arrow and SQLite put it.
_DISK_FULL = "No space left on device|Disk quota exceeded|disk is full|disk I/O error"


class WfcvError(ValueError):
    """Bad input or settings. The message names the cause and the fix, and needs no traceback."""


def explain(error: BaseException) -> str:
    """Any error as a message for a user."""
    if isinstance(error, WfcvError):
        return str(error)
    if re.search(_DISK_FULL, str(error)):
        return "The disk is full, or failing. Free some space (see `wfcv prune`), then run again."
    return f"{type(error).__name__}: {error}"


def suggestion(wrong: object, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest right spelling, or else the choices."""
    names = sorted(choices)
    if nearest := get_close_matches(str(wrong).lower(), names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {listing(names, most=30)}." if names else "There are none."


def listing(items: Iterable[object], most: int = 8) -> str:
    """Join items for a message: `a, b and 40 more`."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest

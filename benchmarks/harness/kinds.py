"""The kinds of experiment that are timed and scored, by the keys that make each."""

from typing import Any

OWN_LABEL = "label.py:build"

KINDS: dict[str, dict[str, Any]] = {
    "classic": {},
    "regression": {"target": "return"},
    "scaled": {"target": "return", "outcome": "scaled"},
    "barrier": {"outcome": "barrier"},
    "wide-tail": {"label_percentile": 75},
    "own-label": {"outcome": OWN_LABEL},
}

"""The UI renders descriptions and previews as Markdown, in which users' text must stay text."""

import re
from typing import Any

import pandas as pd


def as_markdown(*lines: str) -> str:
    r"""Paragraphs in which a name from a user's file makes no link, picture or emphasis.

    >>> print(as_markdown("Skipped: ![a_b](c) and __init__.py"))
    Skipped: ![a_b\](c) and \_\_init\_\_.py
    """
    markup = r"[\\*<~&|]|\](?=[(:\[])|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(markup, r"\\\g<0>", "\n\n".join("\n".join(lines).splitlines()))


def as_cell(value: Any) -> str:
    """Text that Markdown leaves as it is, whatever a user named a column."""
    text = f"{value:.6g}" if pd.api.types.is_float(value) else str(value)
    return re.sub(r"[^\w ]|_", lambda match: f"&#{ord(match[0])};", text)

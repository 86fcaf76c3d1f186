"""How a step tells of its progress."""

from collections.abc import Callable

# Hears what is being done, how much of it is done, and how much there is.
Progress = Callable[[str, int, int], None]

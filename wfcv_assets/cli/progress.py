"""Progress on standard error: a live bar in a terminal, and a few plain lines in a log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

import click

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def showing_progress() -> Iterator[Callable[[str, int, int], None]]:
    if not sys.stderr.isatty():
        yield _PlainLines()
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    text = TextColumn("{task.description}", markup=False)
    columns = SpinnerColumn(), text, BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:
        task = display.add_task("planning", total=None)

        def show(doing: str, done: int, total: int) -> None:
            text = _describe(doing, done, total)
            display.update(task, description=text, completed=done, total=total + 0.01)

        yield show


class _PlainLines:
    def __init__(self) -> None:
        self._doing, self._shown_at = "", 0.0

    def __call__(self, doing: str, done: int, total: int) -> None:
        begins = not total and doing != self._doing
        if begins or monotonic() - self._shown_at > _SECONDS_BETWEEN_LINES:
            click.echo(_describe(doing, done, total), err=True)
            self._doing, self._shown_at = doing, monotonic()


def _describe(doing: str, done: int, total: int) -> str:
    return f"{doing} {done}/{total}" if total else doing

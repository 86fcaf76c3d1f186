"""Run and check a project's function, and keep track of all that it read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import decode_source
from pathlib import Path
from typing import TypeVar

from wfcv_assets.errors import listing
from wfcv_assets.functions.findings import Findings
from wfcv_assets.functions.loading import Opener, open_function
from wfcv_assets.functions.named import Function, existing_file
from wfcv_assets.functions.reads import recording_reads
from wfcv_assets.functions.seals import Seals, any_broken
from wfcv_assets.functions.territory import Territory
from wfcv_assets.records import fingerprint

NO_RERUN = "it cannot be rerun on a shorter history"

Values = TypeVar("Values")


@dataclass(frozen=True)
class Site:
    """A function is watched in `root` and in `data_folders`, but not in `ignored` folders."""

    root: Path
    data_folders: Sequence[Path] = ()
    ignored: Sequence[Path] = ()


@dataclass(frozen=True)
class Trace:
    """`code` has the text of each of a function's modules, and `read` names all else it read."""

    findings: Findings
    seals: Seals
    code: dict[str, bytes]
    read: list[str]

    @property
    def code_digest(self) -> str:
        return fingerprint(sorted(text.hex() for text in self.code.values()))

    @property
    def sources(self) -> dict[str, str]:
        return {path: decode_source(text) for path, text in self.code.items()}

    @property
    def doubt(self) -> str | None:
        """Why the look-ahead check cannot vouch for the values."""
        if not self.read:
            return self.findings.obstacle and NO_RERUN
        return (
            f"it reads {listing(self.read, 3)} by itself, and no cut of history reaches that. Take "
            "bars from its arguments, other data from a feature file, and constants from a module"
        )


def run_watched(
    source: Function,
    site: Site,
    work: Callable[[Opener], tuple[Values, Findings]],
    *,
    takes_bars: bool = True,
) -> tuple[Values, Trace]:
    """`work` calls the function and checks it, opening it as often as it needs."""
    root = site.root.absolute()
    folder = existing_file(source.file, root).parent

    def name(path: Path) -> str:
        return str(path.relative_to(root) if path.is_relative_to(root) else path)

    def run() -> tuple[Values, Trace]:
        with recording_reads(Territory(root, folder, site.data_folders, site.ignored)) as reads:
            opener = partial(open_function, source, root, reads, takes_bars=takes_bars)
            values, findings = work(opener)
        seals = {str(path): sealed for path, sealed in reads.seals.items()}
        read = sorted(map(name, reads.data)) + ["the network"] * reads.used_network
        code = {name(path): text for path, text in reads.code.items()}
        return values, Trace(findings, seals, code, read)

    values, trace = run()
    # A file that was saved between two calls of a function looks like a leak.
    return run() if trace.findings.leaks and any_broken(trace.seals) else (values, trace)

"""What each stored folder says of itself. A missing or damaged one has the defaults."""

import os
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import AliasChoices, Field

from wfcv_assets.functions.cleared import Cleared
from wfcv_assets.functions.seals import any_broken
from wfcv_assets.ingest.continuation import Continuation
from wfcv_assets.records import Record
from wfcv_assets.store.files import Checksum

FORMAT = 1

Result = TypeVar("Result", bound=Record)


class Manifest(Record):
    """`key` stands for all that the folder was made from. `files` holds their checksums."""

    format: int = FORMAT
    key: str = ""
    files: dict[str, Checksum] = {}


class Chunk(Record):
    """One file of a table: whole trading weeks, each with a digest."""

    file: str
    key: str
    rows: int
    first: int  # in microseconds, as is `last`
    last: int
    nulls: dict[str, int]
    weeks: dict[int, str]


class TableManifest(Manifest):
    chunks: list[Chunk] = Field([], validation_alias=AliasChoices("chunks", "blocks"))  # format 1
    digest: str = ""
    rows: int = 0
    columns: list[str] = []  # those that users see, where settings decide that
    warnings: list[str] = []
    unconfirmed_from: datetime | None = None  # rows known from then on may be half written


class BarsManifest(TableManifest):
    sources: str = ""
    bar_size: timedelta = timedelta(0)
    next_due: datetime | None = None  # of resampled bars: the earliest `known_at` of another
    pauses: list[tuple[timedelta, timedelta]] = []  # from a session's midnight, in wall time
    continuation: Continuation | None = None
    has_volume: bool = False
    marks: list[str] = []
    facts: dict[str, str] = {}
    warnings_by_kind: dict[str, list[str]] = {}
    holdout_warnings: list[str] = []  # only for those who open it


class Brought(Manifest):
    """Made from the user's own files or functions, which `seals` cover."""

    root: str = ""
    seals: list[dict[str, str]] = []
    # What makes it another trial: a digest of its code, and those of any data that it read.
    identity: str = ""
    values: dict[str, tuple[str, str]] = {}
    code: dict[str, str] = {}  # each module's text, by its path
    known_until: datetime | None = None
    warnings: list[str] = []
    waiting: list[str] = []
    unverified: list[str] = []
    cleared: dict[str, Cleared] = {}  # by function

    def is_outdated(self, root: Path) -> bool:
        # A copy of the project must look at its own files.
        moved = bool(self.seals) and self.root != str(root)
        return moved or any(map(any_broken, self.seals))

    def still_cleared(self, root: Path) -> dict[str, Cleared]:
        """An edit calls for a whole search."""
        return {} if self.is_outdated(root) else self.cleared

    def watched_files(self, named: Iterable[str], root: Path) -> list[Path]:
        """The files `named` in the settings, and those that functions read when they last ran."""
        paths = [root / Path(file).expanduser() for file in named]
        sealed = (Path(name) for seals in self.seals for name in seals)
        return sorted({path.resolve() for path in (*paths, *filter(os.path.isfile, sealed))})


class FeaturesManifest(TableManifest, Brought):
    identity_in_format_1: str = ""
    changes: list[str] = []


class FunctionManifest(Brought):
    digest: str = ""  # of its values, or of all that decides the model that it makes
    has_sides: bool = False  # of events


class ReturnsManifest(TableManifest):
    null_share: float = 0
    enters_at_open: bool = False
    horizon: str = ""  # if the user's labels decided it


class FoldsManifest(Manifest):
    folds: list[str] = []


class FoldManifest(Manifest, Generic[Result]):
    result: Result | None = None


class FitManifest(Manifest):
    parameters: dict[str, Any] = {}
    rows: int = 0
    thin: int = 1


class OosManifest(Manifest):
    folds: dict[str, str] = {}  # each one's key of `signals`
    fits: list[str] = []
    columns: list[str] = []
    settings: dict[str, Any] = {}
    resolved: dict[str, Any] = {}  # the settings that the user's functions decided
    dataset: dict[str, Any] = {}  # its settings
    functions: dict[str, str] = {}  # each one's identity
    rows: int = 0
    signals: int = 0
    notes: list[str] = []
    changes: list[str] = []  # for `wfcv run` to say, and not the report
    issued_until: datetime | None = None
    trial: str = ""  # its id in the log
    data_digest: str = ""
    last_session: date | None = None
    holdout: date | None = None
    holdout_start: datetime | None = None
    opened: bool = False
    begun_as: str = ""  # the key of an earlier series, if this only adds bars to it

    @property
    def edition(self) -> str:
        return self.begun_as or self.key


class ReportManifest(Manifest):
    edition: str = ""  # like `key`, but it outlasts further bars of the same session
    headline: str = ""
    text: str = ""

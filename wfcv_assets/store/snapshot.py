"""A folder of files that changes all at once, and shares unchanged files with its last version."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Generic, Self, TypeVar

import pandas as pd
from pydantic import ValidationError

from wfcv_assets.errors import WfcvError
from wfcv_assets.store.files import checksum, intact, read_json, write_parquet, write_text
from wfcv_assets.store.manifests import FORMAT, Manifest

_MANIFEST = "manifest.json"
_LOOKS = 3  # each rename of a publication can make a reader miss the manifest once


Kind = TypeVar("Kind", bound=Manifest)


class Snapshot(Generic[Kind]):
    """The last version published at `target`. If none `exists`, its manifest has the defaults."""

    def __init__(self, target: Path, kind: type[Kind]) -> None:
        self.target = target
        for _ in range(_LOOKS):
            # Publishing is two renames. After a crash between them, the old version still counts.
            self.folder = target if target.exists() else _sibling(target, "old")
            if stored := read_json(self.folder / _MANIFEST):
                break
        if stored.get("format", FORMAT) > FORMAT:
            raise WfcvError(f"{target} was written by a newer wfcv. Upgrade to read it.")
        try:
            self.manifest, self.exists = kind.model_validate(stored), bool(stored)
        except ValidationError:
            self.manifest, self.exists = kind(), False

    def reread(self) -> Self:
        """The version that is there now."""
        return type(self)(self.target, type(self.manifest))

    @cached_property
    def whole(self) -> bool:
        return self.exists and intact(self.folder, self.manifest.files)

    def matches(self, key: str) -> bool:
        """Whether this was built from what `key` stands for, and is undamaged."""
        return self.manifest.key == key and self.whole

    def holds(self, name: str) -> bool:
        recorded = self.manifest.files.get(name)
        return recorded is not None and intact(self.folder, {name: recorded})


class Stage:
    """The next version of a snapshot, unseen until it is published."""

    def __init__(self, target: Path) -> None:
        self.target = target
        self.folder = _sibling(target, "staged")

    def write(self, name: str, frame: pd.DataFrame) -> None:
        write_parquet(self.folder / name, frame)

    def link(self, name: str, source: Path) -> None:
        """Include a stored file. Files are only ever replaced, so sharing one is safe."""
        (self.folder / name).parent.mkdir(exist_ok=True)
        try:
            os.link(source, self.folder / name)
        except OSError:  # a file system without hard links
            shutil.copyfile(source, self.folder / name)

    def publish(self, manifest: Manifest) -> None:
        earlier = Snapshot(self.target, Manifest).manifest.files
        names = _files_under(self.folder)
        files = {name: checksum(self.folder / name, earlier.get(name)) for name in names}
        write_text(
            self.folder / _MANIFEST, manifest.model_copy(update={"files": files}).model_dump_json()
        )
        old = _sibling(self.target, "old")
        if self.target.exists():
            shutil.rmtree(old, ignore_errors=True)
            self.target.rename(old)
        self.folder.rename(self.target)
        shutil.rmtree(old, ignore_errors=True)


@contextmanager
def staging(target: Path) -> Iterator[Stage]:
    """An empty stage for `target`, discarded unless it is published."""
    stage = Stage(target)
    shutil.rmtree(stage.folder, ignore_errors=True)
    stage.folder.mkdir(parents=True)
    try:
        yield stage
    finally:
        shutil.rmtree(stage.folder, ignore_errors=True)


def _files_under(folder: str | Path, prefix: str = "") -> Iterator[str]:
    for entry in os.scandir(folder):
        name = prefix + entry.name
        yield from _files_under(entry.path, f"{name}/") if entry.is_dir() else [name]


def _sibling(target: Path, role: str) -> Path:
    return target.with_name(f".{target.name}.{role}")

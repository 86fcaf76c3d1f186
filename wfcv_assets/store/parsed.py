"""Parsed files, kept so that one more file, or one more line, does not parse the rest again."""

import hashlib
import json
import mmap
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from wfcv_assets.errors import WfcvError
from wfcv_assets.functions.seals import stamp
from wfcv_assets.ingest.appending import parse_appended
from wfcv_assets.ingest.contracts import Contract
from wfcv_assets.ingest.growing import TRIES, Contents, still_being_written
from wfcv_assets.ingest.parse import PARSE_SETTINGS, ParsedFile, parse_contents
from wfcv_assets.ingest.read import Reading, read_bars
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.ingest.summary import HALF_WRITTEN
from wfcv_assets.ingest.tables.read import naming_damage
from wfcv_assets.records import fingerprint
from wfcv_assets.store.files import read_json, update_json
from wfcv_assets.store.following import Extents, extents_read

_FORMAT = 4  # raise it when a file would be parsed differently
_SUFFIX = ".parsed"
_DIGEST_BYTES, _WORD_BYTES = 16, 8
_MISSING_FILES_REMEMBERED = 100
_MOST_APPENDED_BYTES = 2**18  # so many are parsed again sooner than a long entry is saved again
_MAPPED_FROM_BYTES = 2**24  # not all, since each map holds a file open


class _Entry(NamedTuple):
    """A file as it was at `stamp`. `size` is that of its text, if lines could be added to it."""

    stamp: str
    size: int
    files: list[ParsedFile]


def read_bars_cached(paths: Sequence[Path], settings: BarSettings, cache: Path) -> Reading:
    """`read_bars`, parsing only what is new or changed. One dataset owns `cache`.

    Whether a last bar was still forming is judged by when a file's contents were first read, which
    is kept beside the cache. So copying or touching the file changes nothing.
    """
    options = fingerprint(_FORMAT, settings.model_dump(include=PARSE_SETTINGS))
    entries = {path: fingerprint(options, str(path)) + _SUFFIX for path in paths}
    cache.mkdir(parents=True, exist_ok=True)
    for name in {entry.name for entry in os.scandir(cache)} - set(entries.values()):
        (cache / name).unlink(missing_ok=True)

    record, extents = cache.with_name("first_read.json"), extents_read(cache.parent, "bars")
    known = read_json(record)
    first_read: dict[str, list[int]] = {}

    def parse(path: Path, settings: BarSettings) -> list[ParsedFile]:
        files = _parsed(path, settings, cache / entries[path], extents)
        for file in files:
            times = known.get(file.digest, [file.modified, file.seen])
            file.modified, file.seen = first_read.setdefault(file.digest, times)
        return files

    try:
        reading = read_bars(paths, settings, parse)
    finally:
        extents.save(paths)
    # A file may be missing for a while. One that grows leaves a record each time, so keep few.
    gone = [(digest, times) for digest, times in known.items() if digest not in first_read]
    update_json(record, dict(gone[-_MISSING_FILES_REMEMBERED:]) | first_read)
    return reading


def _parsed(path: Path, settings: BarSettings, stored: Path, extents: Extents) -> list[ParsedFile]:
    entry = _load(stored)
    if entry and entry.stamp == stamp(path) and extents.get(path):
        return entry.files
    for _ in range(TRIES):
        contents = extents.read(path)
        if contents.text is not None:
            return _parsed_text(contents, contents.text, settings, stored, entry)
        # Other kinds may be too large to hold, so they are read in place, and must not change.
        try:
            with naming_damage(str(path)), path.open("rb") as file:
                digest = hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
            files = [replace(file, digest=digest) for file in parse_contents(contents, settings)]
        except WfcvError:
            if stamp(path) == contents.stamp:
                raise
        if stamp(path) == contents.stamp:
            _save(stored, _Entry(contents.stamp, 0, files))
            return files
    raise still_being_written(path)


def _parsed_text(
    contents: Contents, text: bytes, settings: BarSettings, stored: Path, entry: _Entry | None
) -> list[ParsedFile]:
    size, grown = entry.size if entry else 0, None
    hashed = xxhash.xxh3_128(memoryview(text)[:size])
    if entry and size and hashed.hexdigest() == entry.files[0].digest:
        grown = parse_appended(entry.files[0], size, contents, settings)
    hashed.update(memoryview(text)[size:])
    [file] = [grown] if grown else parse_contents(contents, settings)
    file.digest = hashed.hexdigest()
    if not grown or not 0 < len(text) - size <= _MOST_APPENDED_BYTES:
        at = "" if contents.is_trimmed else contents.stamp
        _save(stored, _Entry(at, len(text) * text.endswith(b"\n"), [file]))
    if contents.is_trimmed:
        file.set_aside[HALF_WRITTEN] = 1
    return [file]


def _save(stored: Path, entry: _Entry) -> None:
    """Notes, the arrays, then a digest. That exposes a torn write, so none is synced."""
    files = [
        vars(file) | {"rows": {name: (a.dtype.str, len(a)) for name, a in file.rows.items()}}
        for file in entry.files
    ]
    notes = json.dumps([entry.stamp, entry.size, files]).encode() + b"\n"
    arrays = (np.ascontiguousarray(a) for file in entry.files for a in file.rows.values())
    digest = xxhash.xxh3_128()
    stored.unlink(missing_ok=True)  # it may be mapped
    with stored.open("wb") as out:
        for part in (memoryview(notes), *(array.view(np.uint8).data for array in arrays)):
            for piece in (part, memoryview(bytes(-len(part) % _WORD_BYTES))):
                out.write(piece)
                digest.update(piece)
        out.write(digest.digest())


def _load(stored: Path) -> _Entry | None:
    try:
        with stored.open("rb") as file:
            is_long = os.fstat(file.fileno()).st_size > _MAPPED_FROM_BYTES
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if is_long else file.read()
    except FileNotFoundError:
        return None
    if xxhash.xxh3_128_digest(memoryview(data)[:-_DIGEST_BYTES]) != data[-_DIGEST_BYTES:]:
        return None
    at = data.find(b"\n") + 1
    stamped, size, files = json.loads(data[:at])
    for notes in files:
        notes["contracts"] = [Contract(*fields) for fields in notes["contracts"]]
        for name, (kind, length) in notes["rows"].items():
            at += -at % _WORD_BYTES
            notes["rows"][name] = array = np.frombuffer(data, kind, length, at)
            at += array.nbytes
    return _Entry(stamped, size, [ParsedFile(**notes) for notes in files])

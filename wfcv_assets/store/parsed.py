"""Parsed files, kept so that one more file does not parse the rest again."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import xxhash

from wfcv_assets.ingest.contracts import Contract
from wfcv_assets.ingest.parse import PARSE_SETTINGS, ParsedFile, parse_file
from wfcv_assets.ingest.read import Reading, read_bars
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.records import fingerprint
from wfcv_assets.store.files import read_json, stat_fingerprint, update_json

_FORMAT = 2  # raise it when a file would be parsed differently
_SUFFIX = ".parsed"
_DIGEST_BYTES = 16
_MISSING_FILES_REMEMBERED = 100
_LARGE_PARQUET = 16 * 2**20  # such a file is read as fast as a copy of it would be


def read_bars_cached(paths: Sequence[Path], settings: BarSettings, cache: Path) -> Reading:
    """`read_bars`, parsing only the files that are new or changed. One dataset owns `cache`.

    Whether a last bar was still forming is judged by when a file's contents were first read, which
    is kept beside the cache. So copying or touching the file changes nothing.
    """
    options = fingerprint(_FORMAT, settings.model_dump(include=PARSE_SETTINGS))
    entries = {path: fingerprint(options, stat_fingerprint([path])) + _SUFFIX for path in paths}
    cache.mkdir(parents=True, exist_ok=True)
    wanted = set(entries.values())
    for entry in cache.glob(f"*{_SUFFIX}"):
        if entry.name not in wanted:
            entry.unlink(missing_ok=True)

    record = cache.with_name("first_read.json")
    known = read_json(record)
    first_read: dict[str, list[int]] = {}

    def parse(path: Path, settings: BarSettings) -> list[ParsedFile]:
        entry = cache / entries[path]
        if (files := _load(entry)) is None:
            digest = _digest(path)
            files = [replace(file, digest=digest) for file in parse_file(path, settings)]
            if path.suffix != ".parquet" or path.stat().st_size < _LARGE_PARQUET:
                _save(entry, files)
        for file in files:
            times = known.get(file.digest, [file.modified, file.seen])
            file.modified, file.seen = first_read.setdefault(file.digest, times)
        return files

    reading = read_bars(paths, settings, parse)
    # A file may be missing for a while. One that grows leaves a record each time, so keep few.
    gone = [(digest, times) for digest, times in known.items() if digest not in first_read]
    update_json(record, dict(gone[-_MISSING_FILES_REMEMBERED:]) | first_read)
    return reading


def _digest(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:  # parsing names a file that cannot be opened
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
    return ""


def _save(entry: Path, files: list[ParsedFile]) -> None:
    """One Arrow stream per file, then a digest. That exposes a torn write, so none is synced."""
    sink = pa.BufferOutputStream()
    for file in files:
        notes = {name: value for name, value in vars(file).items() if name != "rows"}
        batch = pa.RecordBatch.from_pydict(file.rows, metadata={"notes": json.dumps(notes)})
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write(batch)
    data = sink.getvalue()
    with entry.open("wb") as out:
        out.write(data)
        out.write(xxhash.xxh3_128_digest(data))


def _load(entry: Path) -> list[ParsedFile] | None:
    data = memoryview(b"")
    with suppress(FileNotFoundError):
        data = memoryview(entry.read_bytes())
    data, digest = data[:-_DIGEST_BYTES], data[-_DIGEST_BYTES:]
    if xxhash.xxh3_128_digest(data) != digest:
        return None
    source, files = pa.BufferReader(data), []
    while source.tell() < len(data):
        table = pa.ipc.open_stream(source).read_all()
        notes = json.loads(table.schema.metadata[b"notes"])
        notes["contracts"] = [Contract(*fields) for fields in notes["contracts"]]
        rows = {name: table[name].to_numpy() for name in table.column_names}
        files.append(ParsedFile(rows=rows, **notes))
    return files

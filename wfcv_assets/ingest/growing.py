"""Reading a file that another program may be writing: appending to it, copying or rewriting it."""

import io
import os
import re
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, NamedTuple, Self

import xxhash

from wfcv_assets.errors import WfcvError
from wfcv_assets.functions.seals import stamp, stamp_of

MAX_TEXT_BYTES = 2 * 2**30
# A feed adds less than this in a second, and a copy more.
FEED_BYTES = 2**18
TRIES = 5  # to read a file that changes meanwhile

_PARQUET = b"PAR1"
_BINARY = re.compile(rb"PAR1|PK\x03\x04|BZh|\x1f\x8b|\x28\xb5\x2f\xfd|ARROW1|FEA1|[^\0]*\0")
_SAMPLE_BYTES, _OPENING_BYTES = 2**12, 2**9
_STILL_SECONDS, _POLL_SECONDS, _MOST_SECONDS = 1.5, 0.05, 120


class Extent(NamedTuple):
    """How far a file reached: enough to tell later whether it has only been added to."""

    size: int
    modified: int  # in microseconds since 1970
    is_text: bool  # plain, and so of use up to any line
    is_whole: bool  # it ends as a line or a Parquet file does
    settled: int  # the bytes before its last whole line, which a feed may yet revise
    sample: str  # a digest of both ends of those
    opening: str  # a digest of its first few lines, if it has so many
    is_fed: bool = False  # its writer has been seen to add lines, and to end them
    ends: str = ""  # a digest of both ends of all of it

    @classmethod
    def of(cls, file: IO[bytes], stat: os.stat_result) -> Self:
        head, tail = _ends(file, stat.st_size)
        is_text = not _BINARY.match(head) and b"\0" not in tail
        if is_text:
            is_whole = tail.endswith((b"\n", b"\r"))
        else:
            is_whole = head.startswith(_PARQUET) and tail[len(_PARQUET) :].endswith(_PARQUET)
        last_line = tail.rfind(b"\n", 0, max(tail.rfind(b"\n"), 0)) + 1
        settled = stat.st_size - len(tail) + last_line
        opening = _sample(file, _OPENING_BYTES) if stat.st_size >= _OPENING_BYTES else ""
        modified, sample = stat.st_mtime_ns // 1000, _sample(file, settled)
        ends = _sample(file, stat.st_size)
        return cls(stat.st_size, modified, is_text, is_whole, settled, sample, opening, ends=ends)

    def continues(self, earlier: "Extent | None", file: IO[bytes]) -> bool:
        """Whether `file`, which reaches this far, is text that has kept its `earlier` lines."""
        if earlier is None or not self.is_text or self.settled < earlier.settled:
            return False
        return _sample(file, earlier.settled) == earlier.sample

    def shows_a_feed(self, earlier: "Extent", file: IO[bytes]) -> bool:
        """Whether a last line with no newline is unfinished, in text that continues `earlier`."""
        if earlier.is_whole and self.is_whole:
            return earlier.is_fed or self.size > earlier.size
        if _sample(file, min(earlier.size, self.size)) != earlier.ends:
            # An export that never ends its last line may revise it.
            return earlier.is_fed and (earlier.is_whole or self.is_whole)
        if earlier.is_fed or not 0 < self.size - earlier.size <= FEED_BYTES:  # more is a copy
            return earlier.is_fed
        file.seek(earlier.size)
        rest_of_line, *lines = re.split(rb"[\r\n]", file.read(), maxsplit=1)
        if not rest_of_line:  # some writers put the newline first
            return False
        # Neither one typed row, nor the first rows of an empty file, tell of a feed.
        return bool(lines and earlier.settled) if earlier.is_whole else earlier.size > 0

    def trickles(self, glimpse: "Extent | None", read: "Extent | None", file: IO[bytes]) -> bool:
        """Whether it has grown at the pace of a feed since a `glimpse` of it.

        One that is shorter than when it was `read`, and begins alike, is being written again.
        """
        if read and self.size < read.size and self.opening in ("", read.opening):
            return False
        if glimpse is None or not self.continues(glimpse, file):
            return False
        seconds = max((self.modified - glimpse.modified) / 1e6, _POLL_SECONDS)
        return 0 < self.size - glimpse.size <= FEED_BYTES * seconds


@dataclass(frozen=True)
class Contents:
    """A file at one instant. `text` holds its bytes if it is plain text."""

    path: Path
    stamp: str
    extent: Extent
    seen: int  # when it was read, in microseconds since 1970
    text: bytes | None
    is_trimmed: bool = False  # of a last line that is being written

    @classmethod
    def read(cls, path: Path) -> Self:
        for _ in range(TRIES):
            try:
                with path.open("rb") as file:
                    if contents := cls._read_unless_rewritten(path, file):
                        return contents
            except OSError as error:
                raise WfcvError(f"Cannot open {path}: {error.strerror}.") from None
            time.sleep(_POLL_SECONDS)
        raise still_being_written(path)

    @classmethod
    def _read_unless_rewritten(cls, path: Path, file: IO[bytes]) -> Self | None:
        stat, seen = os.fstat(file.fileno()), time.time_ns() // 1000
        extent, at = Extent.of(file, stat), stamp_of(stat)
        if not extent.is_text or stat.st_size > MAX_TEXT_BYTES:
            return cls(path, at, extent, seen, None)
        # No more than that size, or a line could be newer than the time at which it seems written.
        text = _start(file, stat.st_size)
        if len(text) < stat.st_size or (stamp(path) != at and _start(file, len(text)) != text):
            return None
        return cls(path, at, Extent.of(io.BytesIO(text), stat), seen, text)

    def whole_lines(self) -> Self:
        if not self.text or self.extent.is_whole:
            return self
        end = max(self.text.rfind(b"\n"), self.text.rfind(b"\r", -_SAMPLE_BYTES)) + 1
        return replace(self, text=self.text[:end], is_trimmed=True)


def read_settled(path: Path, earlier: Extent | None) -> Contents:
    """The whole lines of a file that grows, or else all of it, once its writer seems done.

    `earlier` is how far it reached when it was last read.
    """
    glimpse, give_up = None, time.monotonic() + _MOST_SECONDS
    while time.monotonic() < give_up:
        contents = Contents.read(path)
        now, file = contents.extent, io.BytesIO(contents.text or b"")
        continues = now.continues(earlier, file)
        if earlier and continues and now.shows_a_feed(earlier, file):
            return replace(contents, extent=now._replace(is_fed=True)).whole_lines()
        if now.trickles(glimpse, earlier, file):
            return contents.whole_lines()
        shrank = earlier is not None and not continues and now.size < earlier.size
        if _lies_still(contents, _patience(now, shrank=shrank, continues=continues)):
            return contents
        glimpse = now
    raise still_being_written(path)


def still_being_written(path: Path) -> WfcvError:
    return WfcvError(f"{path} is still being copied or rewritten. Run again once it is whole.")


def _patience(now: Extent, *, shrank: bool, continues: bool) -> float:
    """For how many seconds a file must have lain still to be taken as it is."""
    if now.is_whole and not now.is_text:
        return 0
    if shrank or (now.is_text and now.size and not now.is_whole):
        return _STILL_SECONDS
    return 0 if continues or now.size <= FEED_BYTES else _POLL_SECONDS


def _lies_still(contents: Contents, seconds: float) -> bool:
    # A time in the future is from another clock, and tells nothing.
    age = max(time.time() - contents.extent.modified / 1e6, 0)
    until = time.monotonic() + seconds - age
    while stamp(contents.path) == contents.stamp:
        if time.monotonic() >= until:
            return True
        time.sleep(_POLL_SECONDS)
    return False


def _start(file: IO[bytes], size: int) -> bytes:
    file.seek(0)
    return file.read(size)


def _ends(file: IO[bytes], size: int) -> tuple[bytes, bytes]:
    """The start and the end of the first `size` bytes."""
    length = min(size, _SAMPLE_BYTES)
    head = _start(file, length)
    file.seek(size - length)
    return head, file.read(length)


def _sample(file: IO[bytes], size: int) -> str:
    return xxhash.xxh3_64_hexdigest(b"".join(_ends(file, size)))

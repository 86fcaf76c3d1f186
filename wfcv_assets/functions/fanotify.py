"""Ask Linux which files this process opens, even from compiled code. It needs no privilege.

inotify would not do: it does not say who opened a file.
"""

import ctypes
import os
import struct
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# From <linux/fanotify.h> and <fcntl.h>.
_CLOEXEC, _NONBLOCK, _REPORT_DFID_NAME = 0x1, 0x2, 0xC00
_ACCESS, _CLOSE_WRITE, _OPEN, _Q_OVERFLOW, _EVENT_ON_CHILD = 0x1, 0x8, 0x20, 0x4000, 0x8000000
_MARK_ADD, _AT_FDCWD, _MAX_HANDLE_SZ = 1, -100, 128
# An event's length, mask and process; then, past two headers, its folder's handle and its name.
_EVENT, _HANDLE_AT = struct.Struct("=I4xQ4xi"), 36
_HANDLE = struct.Struct("=I4x")


class Fanotify:
    """Watches folders. It is `blind` if it may miss a read, as where a container forbids it."""

    def __init__(self) -> None:
        self._folders: dict[bytes, list[Path]] = defaultdict(list)
        self._queue = -1
        if sys.platform == "linux":
            self._libc = ctypes.CDLL(None)
            self._queue = self._libc.fanotify_init(_CLOEXEC | _NONBLOCK | _REPORT_DFID_NAME, 0)
        self.blind = self._queue < 0

    def watch(self, folder: Path) -> None:
        """Watch the files that are directly in `folder`."""
        name, mask = os.fsencode(folder), _ACCESS | _CLOSE_WRITE | _OPEN | _EVENT_ON_CHILD
        handle = ctypes.create_string_buffer(_HANDLE.pack(_MAX_HANDLE_SZ), 2 * _MAX_HANDLE_SZ)
        mount = ctypes.byref(ctypes.c_int())
        if (
            self._queue < 0
            or self._libc.name_to_handle_at(_AT_FDCWD, name, handle, mount, 0)
            or self._libc.fanotify_mark(
                self._queue, _MARK_ADD, ctypes.c_uint64(mask), _AT_FDCWD, name
            )
        ):
            self.blind = True
        else:
            self._folders[_split_handle(handle.raw)[0]].append(folder)

    def close(self) -> tuple[set[Path], set[Path]]:
        """The files that were read, and those that were written."""
        masks: dict[Path, int] = defaultdict(int)
        if self._queue >= 0:
            for path, mask in self._events():
                masks[path] |= mask
            os.close(self._queue)
        written = {path for path, mask in masks.items() if mask & _CLOSE_WRITE}
        # A file that is mapped into memory is opened, and never accessed.
        return {path for path in masks if path not in written or masks[path] & _ACCESS}, written

    def _events(self) -> Iterator[tuple[Path, int]]:
        with suppress(BlockingIOError):
            while events := os.read(self._queue, 1 << 14):
                while events:
                    length, mask, process = _EVENT.unpack_from(events)
                    event, events = events[:length], events[length:]
                    if mask & _Q_OVERFLOW:
                        self.blind = True
                    elif process == os.getpid():
                        handle, rest = _split_handle(event[_HANDLE_AT:])
                        name = os.fsdecode(rest.partition(b"\0")[0])
                        yield from ((folder / name, mask) for folder in self._folders[handle])


def _split_handle(data: bytes) -> tuple[bytes, bytes]:
    end = _HANDLE.size + _HANDLE.unpack_from(data)[0]
    return data[:end], data[end:]

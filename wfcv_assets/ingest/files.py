"""Which files a `bars` setting means. No file is opened, so a sensor can ask on every tick."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

from wfcv_assets.errors import WfcvError

BACKSLASHES = 'In double quotes, backslashes are escapes. Write paths with "/", like "data/raw/nq".'
_UNFINISHED = r"^[.~]|~$|^__MACOSX$|\.(part|partial|crdownload|download|tmp|temp|swp|bak|lock)$"
_NOT_BARS = (
    r"^(readme|licen[cs]e|changelog|manifest|metadata|symbology|condition|checksums?|md5sums?"
    r"|sha\d+sums?|_success|_metadata|_common_metadata)(\b|_)"
    r"|\.(json|md|rst|html?|pdf|docx?|rtf|xml|toml|ya?ml|ini|cfg|log|db|py|pyc|ipynb|sh|bat|exe"
    r"|png|jpe?g|gif|svg|md5|sha\d+|crc|url|lnk)$"
)
_SKIPPED_FOLDER = re.compile(_UNFINISHED, re.IGNORECASE)
_SKIPPED_FILE = re.compile(f"{_UNFINISHED}|{_NOT_BARS}", re.IGNORECASE)


def find_files(pattern: str, root: Path, exclude: Path | None = None) -> list[Path]:
    """The files of a file, folder or glob, sorted. A file that is named outright always counts.

    Hidden files, unfinished downloads, READMEs and the like, and all under `exclude` are skipped.
    """
    refuse_backslashes(pattern, root)
    target = Path(os.path.normpath(root.absolute() / Path(pattern).expanduser()))
    if target.is_file():
        return [target]
    if target.is_dir():
        matches = [target]
    else:
        # Unlike Path.glob, this takes absolute patterns and passes over hidden folders.
        names = glob.glob(os.path.expanduser(pattern), root_dir=root, recursive=True)  # noqa: PTH111, PTH207
        matches = [Path(os.path.normpath(root.absolute() / name)) for name in names]
    found = {file for match in matches for file in _files_in(match)}
    if exclude is not None:
        inside = os.path.normpath(exclude.absolute()) + os.sep
        found = {file for file in found if not file.startswith(inside)}
    if not found:
        problem = "holds no data files" if matches else "matches no file or folder"
        raise WfcvError(f"{target} {problem}. Put the files there, or correct the path.")
    return list(map(Path, sorted(found)))


def refuse_backslashes(path: str, root: Path) -> None:
    """Name the cause where a path that was typed for Windows leads nowhere."""
    if re.search(r"[\a\x08\t\n\v\f\r]", path):
        raise WfcvError(f"The path {path!r} holds a control character. {BACKSLASHES}")
    if os.sep == "/" and "\\" in path and not (root / path).exists():
        raise WfcvError(f'The path {path} has backslashes. On this system, write "/" instead.')


def is_stray(name: str) -> bool:
    """Whether a file's name alone shows that it holds no bars."""
    return _SKIPPED_FILE.search(name) is not None


def folder_and_name(source: str) -> list[str]:
    return source.replace(os.sep, "/").split("/")[-2:]


def _files_in(path: Path) -> Iterator[str]:
    if path.is_file() and not is_stray(path.name):
        yield str(path)
    seen = set()
    for folder, subfolders, names in os.walk(path, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen:  # a link back to a folder above
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = [name for name in subfolders if not _SKIPPED_FOLDER.search(name)]
        yield from (os.path.join(folder, name) for name in names if not is_stray(name))  # noqa: PTH118

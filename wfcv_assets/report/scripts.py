"""The scripts that every page carries, so that it draws its charts with no network."""

from base64 import b64encode
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

_HERE = Path(__file__).parent


class Script(NamedTuple):
    code: str

    @property
    def digest(self) -> str:
        """By which the page allows this script, and no other, to run."""
        return b64encode(sha256(self.code.encode()).digest()).decode()


@cache
def scripts() -> tuple[Script, Script]:
    own = (_HERE / "templates" / "draw.js").read_text(encoding="utf-8")
    return vega([_HERE / "__pycache__", user_cache_path("wfcv")]), Script(own)


def vega(folders: list[Path]) -> Script:
    """Bundling it takes seconds, so it is kept in the first of `folders` that can be written."""
    files = [folder / f"vega-{version('vl-convert-python')}.js" for folder in folders]
    for file in files:
        with suppress(OSError, ValueError):
            digest, code = file.read_bytes().decode().split("\n", 1)
            if (kept := Script(code)).digest == digest:  # or it is half written, or damaged
                return kept

    from vl_convert import javascript_bundle

    made = Script(javascript_bundle(None))  # type: ignore[arg-type]
    for file in files:
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(f"{made.digest}\n{made.code}".encode())
            break
    return made

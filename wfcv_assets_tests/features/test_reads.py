"""What a function reads by itself is watched, and leaves it unverified."""

import os
import socket
import subprocess
import sys

import pandas as pd
import pytest

from wfcv_assets.functions import fanotify
from wfcv_assets.functions.seals import any_broken
from wfcv_assets_tests.features.examples import everything, load, make_bars

BARS = make_bars(1, "1h")[:4]
IMPORTS = """
import json, os, sqlite3, subprocess, sys, tempfile
from pathlib import Path
import duckdb, numpy as np, pandas as pd, pyarrow as pa, pyarrow.parquet as pq
"""
READERS = {
    "open": "open('own/x.parquet', 'rb').close()",
    "numpy": "np.fromfile(Path('own') / 'x.parquet', 'u1')",
    "pandas": "pd.read_parquet(Path(__file__).parent / 'own' / 'x.parquet')",
    "pandas on a folder": "pd.read_parquet('own/')",
    "pyarrow": "pq.read_table('own/x.parquet')",
    "memory map": "pa.memory_map('own/x.parquet').read(4)",
    "duckdb": "duckdb.sql(\"FROM 'own/*.parquet'\").fetchall()",
    "a program": "subprocess.run('cat own/x.parquet', shell=True, capture_output=True)",
}


def kernel_tells():
    kernel = fanotify.Fanotify()
    kernel.close()
    return not kernel.blind


needs_kernel = pytest.mark.skipif(not kernel_tells(), reason="fanotify is not allowed here")


@pytest.fixture
def root(tmp_path):
    save(tmp_path / "project/own/x.parquet")
    return tmp_path / "project"


def save(path, value=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame({"x": [value]}).to_parquet(path)


def run(root, body="pass", top=""):
    code = f"{IMPORTS}{top}\ndef build(bars):\n    {body}\n    return bars[['close']]\n"
    (root / "mine.py").write_text(code)
    features = load("mine.py:build", root, BARS)
    assert not any_broken(features.seals)
    return features


@pytest.mark.parametrize("place", ["body", "top", "with no help from the kernel"])
@pytest.mark.parametrize("reader", READERS)
def test_a_read_is_seen_and_so_is_an_edit(root, reader, place, monkeypatch):
    if place not in ("body", "top"):
        monkeypatch.setattr(fanotify, "_REPORT_DFID_NAME", 1 << 30)  # as an old kernel sees it
    features = run(root, **{"top" if place == "top" else "body": READERS[reader]})
    assert not features.verified
    assert "it reads own/x.parquet by itself" in features.doubt

    path = root / "own/x.parquet"
    os.utime(path, ns=(1, 1))
    assert not any_broken(features.seals)
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, ns=(1, 1))
    assert any_broken(features.seals)


@needs_kernel
@pytest.mark.parametrize(
    "path",
    [
        "f'{ELSEWHERE}/{chr(120)}.parquet'",
        "os.environ['VENDOR'] + '/x.parquet'",
        "str(Path(__file__).parents[1] / 'elsewhere' / 'x.parquet')",
        "json.load(open('paths.json'))[0]",
        "'link.parquet'",
    ],
)
def test_a_read_outside_the_project_is_seen(root, path, monkeypatch):
    save(file := root.parent / "elsewhere/x.parquet")
    monkeypatch.setenv("VENDOR", str(file.parent))
    (root / "paths.json").write_text(f'["{file}"]')
    if "link" in path:
        (root / "link.parquet").symlink_to(file)
    top = f"ELSEWHERE = {str(file.parent)!r}" * ("ELSEWHERE" in path)
    assert str(file) in run(root, f"pa.OSFile({path}).read()", top).doubt


@needs_kernel
@pytest.mark.parametrize(
    "body",
    [
        "import sklearn.linear_model, lightgbm, importlib.metadata as m; m.version('numpy')",
        "duckdb.connect().sql('SELECT sum(close) FROM bars').fetchall()",
        "bars.index.tz_convert('Asia/Kathmandu').hour",
        "import warnings; warnings.warn('shown with its line')",
        "open('log.txt', 'a').write('called')",
        "bars.to_parquet('debug.parquet')",
        "with tempfile.TemporaryDirectory() as d: bars.to_csv(d + '/f'); pd.read_csv(d + '/f')",
        "if __name__ == '__main__': pd.read_parquet('own/x.parquet')",
    ],
)
@pytest.mark.filterwarnings("ignore:shown with")
def test_a_function_that_reads_nothing_of_the_users_is_verified(root, body):
    assert run(root, body).verified


@needs_kernel
def test_a_program_that_a_library_starts_for_itself_does_not_count(root, monkeypatch):
    monkeypatch.setattr("joblib.externals.loky.backend.context.physical_cores_cache", None)
    body = "import joblib; joblib.cpu_count(only_physical_cores=True); 'own/x.parquet'"
    assert run(root, body).verified


def test_what_another_process_reads_does_not_count(root):
    code = "import sys\nfor _ in sys.stdin: open('own/x.parquet', 'rb').read(); print(flush=True)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], cwd=root, **pipes) as other:
        ask = f"os.write({other.stdin.fileno()}, b'\\n'); os.read({other.stdout.fileno()}, 1)"
        assert run(root, ask).verified


def test_a_cache_that_carries_values_between_calls_is_a_read(root):
    body = "Path('c.csv').exists() or bars.to_csv('c.csv'); pd.read_csv('c.csv')"
    assert "it reads c.csv" in run(root, body).doubt


def test_the_network_is_a_read(root):
    with socket.create_server(("127.0.0.1", 0)) as server:
        top = f"import socket; socket.create_connection({server.getsockname()}).close()"
        assert "it reads the network" in run(root, top=top).doubt


@pytest.mark.parametrize(
    ("body", "new_file"),
    [
        ("Path('params.json').exists()", "params.json"),
        ("list(Path('own').glob('*'))", "own/y.parquet"),
        (READERS["duckdb"], "own/y.parquet"),
        ("try: import extra\n    except ImportError: pass", "extra.py"),
    ],
)
def test_a_file_that_appears_is_seen(root, body, new_file):
    features = run(root, body)
    save(root / "unrelated.parquet")
    assert not any_broken(features.seals)
    save(root / new_file)
    assert any_broken(features.seals)


@pytest.mark.parametrize(
    "top",
    [
        "from current import helper",
        "sys.path.insert(0, os.path.realpath('current')); import helper",
        "pq.read_table('current/x.parquet')",
    ],
)
def test_a_repointed_link_is_seen(root, top):
    for version in (1, 2):
        save(root.parent / f"v{version}/x.parquet", version)
        (root.parent / f"v{version}/helper.py").write_text(f"X = {version}")
    (root / "current").symlink_to(root.parent / "v1")
    features = run(root, top=top)
    (root / "current").unlink()
    (root / "current").symlink_to(root.parent / "v2")
    assert any_broken(features.seals)


def test_code_that_is_saved_while_it_runs_is_checked_as_it_was_and_left_due(root):
    code = "def build(bars):\n    open(__file__, 'w').write('?')\n    return bars[['close']]"
    (root / "mine.py").write_text(code)
    features = load("mine.py:build", root, BARS)
    assert everything(features)["close"].tolist() == BARS["close"].tolist()
    assert features.verified
    assert any_broken(features.seals)


@pytest.mark.parametrize("reader", ["open", "pyarrow"])
def test_data_that_is_saved_while_it_is_in_use_is_left_due(root, reader):
    save(root.parent / "new.parquet", 2)
    edit = "Path('../new.parquet').exists() and os.replace('../new.parquet', 'own/x.parquet')"
    top = f"{IMPORTS}{READERS[reader]}\n{edit}"
    (root / "mine.py").write_text(f"{top}\ndef build(bars): return bars[['close']]")
    assert any_broken(load("mine.py:build", root, BARS).seals)


@pytest.mark.parametrize("path", ["'~/.cache/x.parquet'", "Path.home() / '.cache' / 'x.parquet'"])
def test_data_in_a_hidden_folder_at_home_is_a_read(root, path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := root.with_name("home")))
    save(home / ".cache/x.parquet")
    assert "x.parquet" in run(root, f"pd.read_parquet({path})").doubt

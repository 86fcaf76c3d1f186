"""A small project on hourly synthetic bars, driven as a user would drive it."""

import json
import shutil
import subprocess
import sys
import time
import tomllib
from contextlib import chdir

import numpy as np
import pandas as pd
import tomlkit
from click.testing import CliRunner

from wfcv_assets import CME_GLOBEX, load_table, synthetic_bars
from wfcv_assets.cli.local.instance import open_instance
from wfcv_assets.cli.local.runner import Runner
from wfcv_assets.cli.main import wfcv
from wfcv_assets.defs.next_runs import request
from wfcv_assets.defs.resources import Workspace
from wfcv_assets.project import Project
from wfcv_assets.store.plan import Plan

# 2023-01-08 to 2023-06-23. With these settings, validation windows open on 02-19, 03-05, ...
HISTORY = synthetic_bars(24, "1h", edge=0.3)
QUICK = {
    "horizon": "6 bars",
    "train_weeks": 6,
    "val_weeks": 2,
    "rounds": [3, 8, 20],
    "lightgbm": {"learning_rate": 0.2, "min_child_weight": 1},
}
TABLES = ("bars", "features", "returns", "folds", "oos", "signals", "candidates")


def until(text):
    return HISTORY[HISTORY.index < pd.Timestamp(text, tz="America/Chicago")]


def daily_bars(days=3000):
    """A random walk whose close is a settlement, from four hours before each session ends."""
    steps = np.random.default_rng(0).normal(0, 0.002, (days, 23))
    path = 100 * np.exp(steps.cumsum().reshape(days, 23))
    prices = {"open": path[:, 0], "high": path.max(1), "low": path.min(1), "close": path[:, 18]}
    sessions = pd.bdate_range("2005-01-03", periods=days)
    known_at = CME_GLOBEX.closes(sessions).tz_convert("UTC")
    return pd.DataFrame(prices | {"known_at": known_at}, CME_GLOBEX.opens(sessions))


def wait_for(condition, seconds=150, every=0.2):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(every)
    return found


class Sandbox:
    def __init__(self, root, bars=None, sides=("long",), **settings):
        self.root = root
        self.raw = root / "data" / "raw"
        self.home = root / "data" / "wfcv"
        self.config = {
            "datasets": {"fut": {"bars": "data/raw"}},
            "experiments": {s: {"dataset": "fut", "side": s, **QUICK, **settings} for s in sides},
        }
        self.raw.mkdir(parents=True, exist_ok=True)
        self.write_bars(until("2023-04-05") if bars is None else bars)
        self.save()

    @classmethod
    def at(cls, root):
        """The project that is already in `root`."""
        found = object.__new__(cls)
        found.root, found.raw, found.home = root, root / "data" / "raw", root / "data" / "wfcv"
        found.config = tomllib.loads((root / "wfcv.toml").read_text(encoding="utf-8"))
        return found

    def save(self):
        (self.root / "wfcv.toml").write_text(tomlkit.dumps(self.config), encoding="utf-8")

    def set(self, **settings):
        for experiment in self.config["experiments"].values():
            experiment.update(settings)
        self.save()

    def set_dataset(self, **settings):
        self.config["datasets"]["fut"].update(settings)
        self.save()

    def rename(self, datasets=None, experiments=None):
        """Each maps old names to new ones."""
        for kind, names in (("datasets", datasets or {}), ("experiments", experiments or {})):
            self.config[kind] = {names.get(n, n): table for n, table in self.config[kind].items()}
        for table in self.config["experiments"].values():
            table["dataset"] = (datasets or {}).get(table["dataset"], table["dataset"])
        self.save()

    def write_bars(self, bars, name="bars.parquet"):
        bars.to_parquet(self.raw / name)

    def invoke(self, *arguments):
        with chdir(self.root):
            return CliRunner().invoke(
                wfcv, arguments, standalone_mode=False, catch_exceptions=False
            )

    def run(self, *names, ok=True):
        summary = json.loads(self.invoke("run", "--json", *names).stdout)
        assert summary["ok"] == ok, summary
        return summary

    def execute(self, *phases, only=(), folds=()):
        """Run whole phases, or `only` some of their assets, and return why any asset failed."""
        causes = {}
        with self.instance() as instance:
            workspace = Workspace(Project.load(self.root))
            runner = Runner(workspace, instance)
            for phase in phases:
                plan = self.plan()
                assets = [a for a in plan.graph if a.phase == phase and a.name in (only or a)]
                names = (folds or plan.laid.manifest.folds) if phase == "folds" else ()
                causes |= runner.execute(request(workspace.deployment, plan.name, assets, names))
        return {key.path[-1]: cause for key, cause in causes.items()}

    def error(self, name="long"):
        return self.run(ok=False)["experiments"][name]["error"]

    def status(self, name="long"):
        return json.loads(self.invoke("status", "--json").stdout)["experiments"][name]

    def start(self, *arguments, before=""):
        """The command in a process of its own, after running the code in `before`."""
        code = f"{before}\nfrom wfcv_assets.cli.main import main\nmain()"
        return subprocess.Popen(
            [sys.executable, "-c", code, *arguments],
            cwd=self.root,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def table(self, table, name="long"):
        return load_table(name, table, self.root)

    def plan(self, name="long"):
        return Plan(Project.load(self.root), name)

    def instance(self):
        return open_instance(Project.load(self.root))

    def fits(self):
        return {path.name for path in self.home.glob("fits/[!.]*")}

    def copy(self, root, results=True):
        ignore = None if results else shutil.ignore_patterns("wfcv")
        shutil.copytree(self.root, root, ignore=ignore)
        return Sandbox.at(root)

    def assert_equals(self, other):
        for name in self.config["experiments"]:
            for table in TABLES:
                ours, theirs = self.table(table, name), other.table(table, name)
                pd.testing.assert_frame_equal(ours, theirs, check_exact=True, obj=table)

    def assert_equals_a_fresh_run(self):
        fresh = self.copy(self.root.with_name(f"fresh-{time.monotonic_ns()}"), results=False)
        fresh.run()
        self.assert_equals(fresh)

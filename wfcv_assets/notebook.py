"""A project's stored results, from Python. Nothing here takes the lock or loads Dagster."""

import warnings
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd

from wfcv_assets.ingest.files import find_files
from wfcv_assets.ingest.read import read_bars
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.market.sessions import CME_GLOBEX, Session
from wfcv_assets.project import Project
from wfcv_assets.store.explanations import Explanation, explain_signal
from wfcv_assets.store.models import FoldModel, PublishedModels
from wfcv_assets.store.old_counts import CORRECTED_TABLES, old_count_warnings, reader_warnings
from wfcv_assets.store.views import connect_project, open_table


def load_bars(
    path: str | Path,
    *,
    timezone: str | None = None,
    stamp: str | None = None,
    trade_dates: bool = False,
    date_order: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    columns: Mapping[str, str | int] | None = None,
    bar_size: str | None = None,
    resample: str | None = None,
    symbol: str | None = None,
    prefer: Sequence[str] = (),
    bad_prints: str | None = None,
    adjustment: str | None = None,
    roll_dates: Sequence[date | str] | None = None,
    roll_cycle: str | None = None,
    returns: str = "percent",
    session: Session | Mapping[str, Any] = CME_GLOBEX,
) -> pd.DataFrame:
    """Read a file, folder or glob as a dataset would. The keywords are a dataset's keys.

    >>> bars = load_bars("data/raw")
    >>> bars.index.name, bars["known_at"].iloc[0] - bars.index[0]
    ('ts', Timedelta('0 days 01:00:00'))
    """
    settings = BarSettings.among(locals())
    return read_bars(find_files(str(path), Path.cwd()), settings).bars


def connect(project: str | Path = ".") -> duckdb.DuckDBPyConnection:
    """A DuckDB connection with a view of each stored table, which follows later runs.

    >>> connect().sql("SELECT DISTINCT direction FROM long.signals ORDER BY 1").fetchall()
    [(0,), (1,)]
    """
    _warn(old_count_warnings(loaded := Project.load(project), loaded.experiments))
    return connect_project(loaded)


def load_table(experiment: str, table: str, project: str | Path = ".") -> pd.DataFrame:
    """A table as `wfcv export` writes it.

    >>> load_table("long", "folds")["fold"].tolist()
    ['2023-02-19', '2023-03-05', '2023-03-19', '2023-04-02']
    """
    with open_table(loaded := Project.load(project), experiment, table) as relation:
        if table in CORRECTED_TABLES:
            _warn(reader_warnings(loaded, loaded.choose([experiment])))
        return relation.to_arrow_table().to_pandas()


def load_booster(experiment: str, fold: str | int = -1, project: str | Path = ".") -> FoldModel:
    """The model of a fold, given its date or `fold_id`. The default is the latest.

    >>> features, signals = (load_table("long", table) for table in ("features", "signals"))
    >>> latest = load_booster("long").predict(features.tail(1))
    >>> latest.tolist() == signals["prediction"].tail(1).tolist()
    True
    """
    return PublishedModels(Project.load(project), experiment).of_fold(fold)


def explain(
    experiment: str, at: str | datetime | None = None, project: str | Path = "."
) -> Explanation:
    """Each feature's value, and its contribution to a bar's prediction.

    `at` is the bar's `ts`, or any time in it, and is UTC unless it says. The default is the latest.

    >>> found = explain("long", "2023-03-07 15:00")
    >>> found.fold, list(found.features)
    ('2023-03-05', ['feature', 'value', 'contribution'])
    >>> round(found.base + float(found.features["contribution"].sum()) - found.prediction, 9) == 0
    True
    """
    return explain_signal(Project.load(project), experiment, at)


def _warn(messages: list[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=3)

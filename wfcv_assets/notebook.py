"""A project's stored results, from Python. Nothing here takes the lock or loads Dagster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from math import nan
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import pandas as pd

from wfcv_assets.cv.training import feature_matrix
from wfcv_assets.errors import WfcvError, listing, suggestion
from wfcv_assets.ingest.files import find_files
from wfcv_assets.ingest.read import read_bars
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.market.sessions import CME_GLOBEX, Session
from wfcv_assets.project import Project
from wfcv_assets.store.held import Held
from wfcv_assets.store.manifests import Manifest, OosManifest
from wfcv_assets.store.views import connect_project, open_table

if TYPE_CHECKING:
    import lightgbm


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
    return connect_project(Project.load(project))


def load_table(experiment: str, table: str, project: str | Path = ".") -> pd.DataFrame:
    """A table as `wfcv export` writes it.

    >>> load_table("long", "folds")["fold"].tolist()
    ['2023-02-19', '2023-03-05', '2023-03-19', '2023-04-02']
    """
    with open_table(Project.load(project), experiment, table) as relation:
        return relation.to_arrow_table().to_pandas()


@dataclass(frozen=True)
class FoldModel:
    """A fold's LightGBM booster, cut to its chosen rounds, and the columns that it reads.

    With both sides, the plain thresholds are the long side's. Otherwise the short ones are NaN.
    """

    booster: "lightgbm.Booster"
    columns: list[str]
    rounds: int
    label_threshold: float
    signal_threshold: float
    short_label_threshold: float = nan
    short_signal_threshold: float = nan

    def predict(self, features: pd.DataFrame) -> pd.Series:
        """Predict from columns in any order."""
        if missing := [name for name in self.columns if name not in features]:
            raise WfcvError(f"These feature columns are missing: {listing(missing)}.")
        predictions = self.booster.predict(feature_matrix(features[self.columns]))
        return pd.Series(predictions, features.index, name="prediction")


def load_booster(experiment: str, fold: str | int = -1, project: str | Path = ".") -> FoldModel:
    """The model of a fold, given its date or `fold_id`. The default is the latest.

    >>> features, signals = (load_table("long", table) for table in ("features", "signals"))
    >>> latest = load_booster("long").predict(features.tail(1))
    >>> latest.tolist() == signals["prediction"].tail(1).tolist()
    True
    """
    import lightgbm

    loaded = Project.load(project)
    published = Held(
        loaded.experiment_folder(*loaded.choose([experiment])) / "published", OosManifest
    )
    if not published.whole:
        raise WfcvError(f"{experiment} has no whole `folds` table stored. Use `wfcv run` first.")
    folds = published.take("folds.parquet").to_pandas().dropna(subset="model")
    found = (
        folds.tail(1)
        if fold == -1
        else folds[(folds["fold"] == str(fold)) | (folds["fold_id"] == fold)]
    )
    if found.empty:
        raise WfcvError(
            f"{experiment} has no model for fold {fold!r}. {suggestion(fold, folds['fold'])}"
        )
    row = found.iloc[0]
    model = Held(loaded.fits_folder / row["model"], Manifest).content("model.txt")
    whole = lightgbm.Booster(model_str=model.to_pybytes().decode())
    return FoldModel(
        lightgbm.Booster(model_str=whole.model_to_string(num_iteration=int(row["rounds"]))),
        published.manifest.columns,
        int(row["rounds"]),
        **row.filter(like="_threshold").astype(float).to_dict(),
    )

"""Positions across the folds, worked out again only from the first fold that has changed."""

from itertools import takewhile

import numpy as np
import pandas as pd
import pyarrow as pa

from wfcv_assets.evaluation.positions import Holding, touch_times
from wfcv_assets.market.horizon import Horizon
from wfcv_assets.store.files import read_parquet
from wfcv_assets.store.folds import FoldPlan
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.positions import POSITIONS


def holding_of(plan: Plan) -> Holding:
    bar_size = pd.Timedelta(plan.dataset.bars.manifest.bar_size)
    horizon = Horizon.resolve(plan.returns.manifest.horizon or plan.settings.horizon, bar_size)
    return Holding(horizon, plan.settings.entry_delay)


def series_positions(plan: Plan) -> pd.DataFrame:
    """`position` and `passed_over` for every row of the series."""
    holding, folds = holding_of(plan), [fold for fold in plan.folds if fold.records.score.rows]
    # The last signals before a change are entered on bars after it.
    if (kept := _rows_unchanged(plan) - holding.delay) <= 0:
        return positions_in(plan, folds)
    earlier = read_parquet(plan.published.folder / POSITIONS).slice(0, kept).to_pandas()
    starts = np.cumsum([0, *(fold.records.score.rows for fold in folds)])
    first = starts.searchsorted(max(kept - holding.memory, 0), side="right") - 1
    start = starts[first]
    later = positions_in(plan, folds[first:], earlier["passed_over"].to_numpy()[start:])
    return pd.concat([earlier, later.iloc[kept - start :]], ignore_index=True)


def positions_in(
    plan: Plan, folds: list[FoldPlan], settled: np.ndarray | None = None
) -> pd.DataFrame:
    """For these folds' rows. `settled` says which of the first are known to be passed over."""
    has_barriers = plan.settings.outcome == "barrier"
    columns = ["ts", "direction", "tradable", *["label_end", "barrier"] * has_barriers]
    files = (fold.signals.stored.folder / "oos.parquet" for fold in folds)
    rows = pa.concat_tables(read_parquet(file, columns) for file in files).to_pandas()
    settled = np.zeros(0, bool) if settled is None else settled
    known = np.append(settled, np.zeros(len(rows) - len(settled), bool))
    # Bars with no row, as outside `hours`, count towards a trade's length all the same.
    bars = plan.dataset.bars
    times = bars.read(bars.between(*rows["ts"].iloc[[0, -1]]), ["known_at"]).index
    places = times.searchsorted(rows["ts"])
    sides, touched = np.zeros(len(times), np.int8), None
    sides[places] = rows["direction"].to_numpy() * (rows["tradable"].to_numpy() & ~known)
    if has_barriers:
        touched = np.full(len(times), np.datetime64("NaT", "us"))
        touched[places] = touch_times(rows)
    position, passed_over = holding_of(plan).follow(times, sides, touched)
    return pd.DataFrame({"position": position[places], "passed_over": passed_over[places] | known})


def _rows_unchanged(plan: Plan) -> int:
    """How many of the published rows, from the first, are the same in the new series."""
    published, settings = plan.published.manifest, plan.settings.model_dump(mode="json")
    if published.settings != settings or not plan.published.holds(POSITIONS):
        return 0
    pairs = zip(plan.folds, published.folds.items(), strict=False)
    same = takewhile(lambda pair: (pair[0].name, pair[0].signals.key) == pair[1], pairs)
    return sum(fold.records.score.rows for fold, _ in same)

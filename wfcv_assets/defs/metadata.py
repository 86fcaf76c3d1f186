"""What each materialization shows in the UI."""

import re
from base64 import b64encode
from typing import Any

import dagster as dg
import pandas as pd

from wfcv_assets.cv.folds import Fold
from wfcv_assets.store.chunks import BlockTable
from wfcv_assets.store.files import read_parquet
from wfcv_assets.store.folds import FoldAsset, FoldPlan
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.views import OOS_COLUMNS

__all__ = ["block_table", "fold", "folds", "oos", "report"]

_PREVIEW_ROWS = 5
_PREVIEW_COLUMNS = 12


def block_table(table: BlockTable) -> dict[str, Any]:
    last = table.read_block(table.blocks[-1])
    tail = last.slice(max(len(last) - _PREVIEW_ROWS, 0)).to_pandas()
    return _table(tail, table.manifest["rows"]) | {
        "first bar": str(table.first),
        "last bar": str(table.last),
        "path": dg.MetadataValue.path(table.folder),
    }


def oos(plan: Plan) -> dict[str, Any]:
    found = plan.published.manifest
    last = read_parquet(max(plan.published.folder.glob("oos/*.parquet")), OOS_COLUMNS)
    return _table(last.to_pandas().tail(_PREVIEW_ROWS), found["rows"]) | {
        "folds": len(found["folds"]),
        "signals": found["signals"],
        "signal rate": found["signals"] / found["rows"],
        "notes": " ".join(found["notes"]) or "none",
        "path": dg.MetadataValue.path(plan.published.folder),
    }


def folds(laid: list[Fold]) -> dict[str, Any]:
    from wfcv_assets.report.timeline import fold_timeline

    table = pd.DataFrame([vars(fold) for fold in laid])
    return {
        "folds": len(laid),
        "first": laid[0].key,
        "last": laid[-1].key,
        "timeline": _picture(str(fold_timeline(table).svg())),
    }


def report(plan: Plan, summary: dict[str, Any]) -> dict[str, Any]:
    return {
        "verdict": summary["headline"],
        "why": summary["text"],
        "page": dg.MetadataValue.path(plan.report.target / "report.html"),
        **{title: _picture(svg) for title, svg in summary["plots"].items()},
    }


def fold(asset: FoldAsset, planned: FoldPlan, recomputed: bool) -> dict[str, Any]:
    """One partition's facts. The UI plots the numbers across folds."""
    describe = {"labels": _labels, "boosters": _boosters, "signals": _signals}[asset]
    window = planned.fold
    facts = describe(planned.stored(asset)) | {
        "training": _period(window.train_start, window.train_end),
        "validation": _period(window.val_start, window.val_end),
        "complete": planned.complete,
        "recomputed": recomputed,
    }
    return {name: value for name, value in facts.items() if not pd.isna(value) and value != ""}


def _period(start: pd.Timestamp, end: pd.Timestamp) -> str:
    return f"{start:%a %Y-%m-%d %H:%M} to {end:%a %Y-%m-%d %H:%M %Z}"


def _labels(record: dict[str, Any]) -> dict[str, Any]:
    own = record["own"]
    return {
        "label threshold": own["threshold"],
        "inner label threshold": record.get("inner", {}).get("threshold"),
        "training rows": own["rows"],
        "tail rows": own["tail_rows"],
        "rows purged": own["rows_purged"],
        "labels end before": own["purge_at"],
    }


def _boosters(record: dict[str, Any]) -> dict[str, Any]:
    if not (model := record.get("model")):
        return {"note": "no row to train on"}
    selection = record["selection"]
    return {
        "rounds": model["rounds"],
        "trees used": min(model["rounds"], model["trees"]),
        "grid point": model["settings"],
        "cv loss": selection["losses"][selection["chosen"]],
        "cv rows": selection["cv_rows"],
        "thin": model["thin"],
        "rows fitted": model["rows"],
        "lightgbm": dg.MetadataValue.json(model["parameters"]),
        "model": model["key"],
        "note": selection["note"],
    }


def _signals(record: dict[str, Any]) -> dict[str, Any]:
    facts = {"dagster/partition_row_count": record["rows"]}
    facts |= {name: record[name] for name in ("status", "signals", "note")}
    if not record["rows"]:
        return facts
    scores = record["candidate_scores"]
    return facts | {
        "signal threshold": record["threshold"],
        "signal rate": record["signals"] / record["rows"],
        "oos loss": scores["oos_loss"][scores["chosen"].index(True)],
    }


def _table(tail: pd.DataFrame, rows: int) -> dict[str, Any]:
    columns = [dg.TableColumn(str(name), str(kind)) for name, kind in tail.dtypes.items()]
    shown = tail.iloc[:, :_PREVIEW_COLUMNS]
    lines = [shown.columns, *shown.itertuples(index=False)]
    cells = [" | ".join(map(_cell, line)) for line in lines]
    cells.insert(1, " | ".join(["---"] * shown.shape[1]))
    return {
        "dagster/row_count": rows,
        "dagster/column_schema": dg.TableSchema(columns),
        "last rows": dg.MetadataValue.md("\n".join(f"| {line} |" for line in cells)),
    }


def _cell(value: Any) -> str:
    """Text that Markdown leaves as it is, whatever a user named a column."""
    text = f"{value:.6g}" if pd.api.types.is_float(value) else str(value)
    return re.sub(r"[^\w ]|_", lambda match: f"&#{ord(match[0])};", text)


def _picture(svg: str) -> dg.MetadataValue:
    return dg.MetadataValue.md(f"![](data:image/svg+xml;base64,{b64encode(svg.encode()).decode()})")

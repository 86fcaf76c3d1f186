"""What each materialization shows in the UI."""

from base64 import b64encode
from textwrap import indent
from typing import Any

import dagster as dg
import pandas as pd

from wfcv_assets.cv.folds import Fold
from wfcv_assets.cv.records import Choice, Labels, Score, by_side, candidate_columns
from wfcv_assets.defs.markdown import as_cell
from wfcv_assets.store.chunks import ChunkedTable
from wfcv_assets.store.files import read_parquet
from wfcv_assets.store.folds import FoldPlan
from wfcv_assets.store.manifests import OosManifest, ReportManifest, ReturnsManifest
from wfcv_assets.store.schemas import columns_of
from wfcv_assets.store.snapshot import Snapshot

_PREVIEW_ROWS = 5
_PREVIEW_COLUMNS = 12
_DIRECTIONS = {1: "long", 0: "none", -1: "short"}


def chunked_table(table: ChunkedTable[Any], holdout: pd.Timestamp | None = None) -> dict[str, Any]:
    """Its preview stops short of a holdout, since prices and features show returns."""
    shown = ChunkedTable(table.target, type(table.manifest), holdout).chunks
    last = table.read_chunk((shown or table.chunks)[-1])
    tail = last.slice(max(len(last) - _PREVIEW_ROWS * bool(shown), 0)).to_pandas()
    return _table(tail, table.manifest.rows) | {
        "first bar": str(table.first),
        "last bar": str(table.last),
        "path": dg.MetadataValue.path(table.folder),
    }


def returns(table: ChunkedTable[ReturnsManifest]) -> dict[str, Any]:
    share, notes = table.manifest.null_share, " ".join(table.manifest.warnings) or "none"
    return chunked_table(table) | {"share of null returns": _rate(share), "notes": notes}


def oos(published: Snapshot[OosManifest]) -> dict[str, Any]:
    found = published.manifest
    last = read_parquet(max(published.folder.glob("oos/*.parquet")))
    latest = last.slice(len(last) - 1).to_pylist()[0]
    tail = last.select(columns_of("oos"))
    facts = {
        "latest signal": _DIRECTIONS[latest["direction"]],
        "latest signal known at": str(latest["known_at"]),
        "latest prediction": latest["prediction"],
        "latest threshold": latest["threshold"],
        "folds": len(found.folds),
        "signals": found.signals,
        "signal rate": _rate(found.signals / found.rows),
        "notes": " ".join(found.notes) or "none",
        "path": dg.MetadataValue.path(published.folder),
    }
    return _known(facts) | _table(tail.to_pandas().tail(_PREVIEW_ROWS), found.rows)


def folds(laid: list[Fold]) -> dict[str, Any]:
    from wfcv_assets.report.pictures import fold_timeline

    table = pd.DataFrame([vars(fold) for fold in laid])
    return {
        "folds": len(laid),
        "first": laid[0].key,
        "last": laid[-1].key,
        "timeline": _picture(fold_timeline(table)),
    }


def report(stored: Snapshot[ReportManifest], plots: dict[str, str]) -> dict[str, Any]:
    return {
        "verdict": stored.manifest.headline,
        "why": stored.manifest.text,
        "page": dg.MetadataValue.path(stored.target / "report.html"),
        **{title: _picture(svg) for title, svg in plots.items()},
    }


def ranking(stored: Snapshot[ReportManifest]) -> dict[str, Any]:
    return {
        "verdict": stored.manifest.headline,
        "ranking": dg.MetadataValue.md(indent(stored.manifest.text, "    ")),
        "page": dg.MetadataValue.path(stored.target / "report.html"),
    }


def fold(planned: FoldPlan, asset: str, recomputed: bool) -> dict[str, Any]:
    """One partition's facts. The UI plots the numbers across folds."""
    window = planned.fold
    facts = _facts(planned.partition(asset).stored.manifest.result) | {
        "training": _period(window.train_start, window.train_end),
        "validation": _period(window.val_start, window.val_end),
        "labels end before": str(window.purge_at) if asset == "labels" else "",
        "complete": planned.complete,
        "recomputed": recomputed,
    }
    return _known(facts)


def _rate(share: float) -> float:
    return float(f"{share:.3g}")


def _known(facts: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value for name, value in facts.items() if pd.isna(value) is not True and value != ""
    }


def _period(start: pd.Timestamp, end: pd.Timestamp) -> str:
    return f"{start:%a %Y-%m-%d %H:%M} to {end:%a %Y-%m-%d %H:%M %Z}"


def _facts(result: Labels | Choice | Score | None) -> dict[str, Any]:
    match result:
        case Labels(windows=windows):
            inner = windows["inner"].limits.thresholds if "inner" in windows else ()
            return {
                **_by_side("label threshold", windows["own"].limits.thresholds),
                **_by_side("inner label threshold", inner),
                "training rows": windows["own"].rows,
                "tail rows": windows["own"].tail_rows,
                "rows purged": windows["own"].rows_purged,
            }
        case Choice(model=model, selection=selection) if model:
            columns = candidate_columns(model.candidate)
            return {
                "rounds": columns["rounds"],
                "trees used": model.trees,
                "grid point": columns["settings"],
                "cv loss": selection.losses[selection.chosen],
                "cv rows": selection.cv_rows,
                "thin": model.thin,
                "rows fitted": model.rows,
                "parameters": dg.MetadataValue.json(model.parameters),
                "model": model.key,
                "note": selection.note,
            }
        case Score(rows=rows, candidate_scores=scores):
            return {
                "dagster/partition_row_count": rows,
                **result.model_dump(include={"status", "signals", "note"}),
                **_by_side("signal threshold", result.thresholds),
                "signal rate": _rate(result.signals / rows) if rows else None,
                "oos loss": scores["oos_loss"][scores["chosen"].index(True)] if rows else None,
            }
    return {"note": "no row to train on"}


def _by_side(name: str, values: tuple[float, ...]) -> dict[str, float]:
    return {key.replace("_", " "): value for key, value in by_side(name, values).items()}


def _table(tail: pd.DataFrame, rows: int) -> dict[str, Any]:
    columns = [dg.TableColumn(str(name), str(kind)) for name, kind in tail.dtypes.items()]
    shown = tail.iloc[:, :_PREVIEW_COLUMNS]
    lines = [shown.columns, *shown.itertuples(index=False)]
    cells = [" | ".join(map(as_cell, line)) for line in lines]
    cells.insert(1, " | ".join(["---"] * shown.shape[1]))
    return {
        "dagster/row_count": rows,
        "dagster/column_schema": dg.TableSchema(columns),
        "last rows": dg.MetadataValue.md("\n".join(f"| {line} |" for line in cells)),
    }


def _picture(svg: str) -> dg.MetadataValue:
    return dg.MetadataValue.md(f"![](data:image/svg+xml;base64,{b64encode(svg.encode()).decode()})")

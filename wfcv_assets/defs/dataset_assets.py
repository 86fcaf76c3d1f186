"""The assets of a dataset: `bars` and `features`."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from wfcv_assets.defs import metadata
from wfcv_assets.defs.failures import reporting_failure
from wfcv_assets.defs.names import group
from wfcv_assets.steps.run import Run
from wfcv_assets.store.datasets import DatasetPlan

__all__ = ["NOTHING", "Results", "dataset_assets"]

# An asset that yields its checks cannot say `-> None`, which keeps the IO manager out of it.
NOTHING: Any = dg.Nothing
Results = Iterator[dg.MaterializeResult | dg.AssetCheckResult]


def dataset_assets(name: str, inputs: list[str]) -> list[dg.AssetsDefinition]:
    """`inputs` are the other datasets that this one's feature functions read."""

    @dg.asset(
        key=[name, "bars"],
        group_name=group("dataset", name),
        kinds={"parquet"},
        dagster_type=NOTHING,
        description="One continuous series of bars, stamped at their open and adjusted for rolls.",
        check_specs=[
            dg.AssetCheckSpec(
                "no_holes_or_spikes",
                asset=[name, "bars"],
                description="Warns of what deserves a look; `wfcv inspect` shows the same.",
            )
        ],
    )
    def bars(run: dg.ResourceParam[Run]) -> Results:
        with reporting_failure(run, name, "bars"):
            from wfcv_assets.steps.bars import store_bars

            table = store_bars(DatasetPlan(run.project, name))
            facts = table.manifest["facts"]
            yield dg.MaterializeResult(metadata=metadata.block_table(table) | facts)
            yield _warning("no_holes_or_spikes", table.manifest["warnings"], facts)

    @dg.asset(
        key=[name, "features"],
        deps=[dg.AssetKey([dataset, "bars"]) for dataset in {name, *inputs}],
        group_name=group("dataset", name),
        kinds={"parquet"},
        dagster_type=NOTHING,
        output_required=False,
        description="What the models are given, each value known by its bar's close.",
        check_specs=[
            dg.AssetCheckSpec(
                "no_look_ahead",
                asset=[name, "features"],
                blocking=True,
                description="Each of your functions gives the same past on a history cut short. "
                "Files cannot be rerun, and get a warning.",
            ),
            dg.AssetCheckSpec(
                "plausible_and_complete",
                asset=[name, "features"],
                description="Warns of sparse columns, late files, and columns too good to be true.",
            ),
        ],
    )
    def features(run: dg.ResourceParam[Run]) -> Results:
        from wfcv_assets.steps.features import LookAheadError, store_features

        with reporting_failure(run, name, "features"):
            try:
                table = store_features(DatasetPlan(run.project, name))
            except LookAheadError as error:
                yield dg.AssetCheckResult(
                    check_name="no_look_ahead", passed=False, description=str(error)
                )
                raise
            found = table.manifest
            yield dg.MaterializeResult(metadata=metadata.block_table(table))
            yield _warning("no_look_ahead", found["unverified"])
            remarks = found["warnings"] + found["waiting"] + found["changes"]
            yield _warning("plausible_and_complete", remarks)

    return [bars, features]


def _warning(
    check: str, warnings: list[str], facts: dict[str, str] | None = None
) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=check,
        passed=not warnings,
        severity=dg.AssetCheckSeverity.WARN,
        description="\n".join(warnings) or None,
        metadata=facts,
    )

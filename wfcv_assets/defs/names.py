"""What Dagster calls a project's groups, jobs and partitions."""

import dagster as dg

from wfcv_assets.graph import Asset


def group(asset: Asset) -> str:
    return f"{asset.kind}_{_identifier(asset.owner)}"


def job_of(asset: Asset) -> str:
    """Each experiment's folds are a job of their own, since they have partitions of their own."""
    jobs = {"ingest": "ingest", "folds": f"{_identifier(asset.owner)}_folds", "report": "reports"}
    return jobs[asset.phase]


def experiment_tag(experiment: str) -> dict[str, str]:
    """Marks a run that does work for it. One run may serve several."""
    return {tag_key("for", experiment): "true"}


def tag_key(kind: str, experiment: str) -> str:
    """Dagster allows one slash, and 63 characters after it."""
    return f"wfcv.{kind}/{experiment[:63]}"


def partitions(experiment: str) -> dg.DynamicPartitionsDefinition:
    return dg.DynamicPartitionsDefinition(name=f"{_identifier(experiment)}_fold")


def _identifier(name: str) -> str:
    return name.replace("-", "_")

"""What Dagster calls a project's assets, jobs and partitions."""

import dagster as dg

__all__ = ["INGEST_JOB", "REPORTS_JOB", "folds_job", "group", "partitions"]

INGEST_JOB = "ingest"
REPORTS_JOB = "reports"


def identifier(name: str) -> str:
    return name.replace("-", "_")


def group(kind: str, name: str) -> str:
    return f"{kind}_{identifier(name)}"


def folds_job(experiment: str) -> str:
    return f"{identifier(experiment)}_folds"


def partitions(experiment: str) -> dg.DynamicPartitionsDefinition:
    return dg.DynamicPartitionsDefinition(name=f"{identifier(experiment)}_fold")

"""The sensor that trims, off the path of any update."""

import dagster as dg

from wfcv_assets.defs.deployment import Deployment
from wfcv_assets.defs.retention.ticks import trim_ticks
from wfcv_assets.defs.retention.trim import trim_history
from wfcv_assets.graph import Graph


def tidy_history(deployment: Deployment, graph: Graph, others: list[str]) -> dg.SensorDefinition:
    """`others` are the names of the project's other sensors."""

    @dg.sensor(
        name=deployment.name("tidy_history"),
        minimum_interval_seconds=30,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Deletes this project's old runs and ticks, but keeps each asset's state.",
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        trim_history(context.instance, deployment, graph)
        if here := context.code_location_origin:
            trim_ticks(context.instance, here.location_name, [context.sensor_name, *others])
        return dg.SkipReason("The history holds recent runs, and each asset's state.")

    return sensor

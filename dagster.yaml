# Read by `dagster dev` when DAGSTER_HOME is not set. `wfcv ui` has an instance of its own.
telemetry:
  enabled: false
nux:
  enabled: false

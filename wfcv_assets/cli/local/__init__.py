"""The Dagster instance that the command line and `wfcv ui` share, and runs on it."""

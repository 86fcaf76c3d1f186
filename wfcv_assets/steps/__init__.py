"""The work of each asset: load, call the method, store. Nothing here knows Dagster."""

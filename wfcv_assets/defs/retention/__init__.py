"""Keeps Dagster's history from growing for ever: each update adds a quarter of a megabyte."""

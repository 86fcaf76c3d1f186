"""Keeps Dagster's history from growing for ever: each update adds a fifth of a megabyte."""

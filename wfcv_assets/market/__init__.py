"""Bars, sessions, features and returns: plain functions on frames."""

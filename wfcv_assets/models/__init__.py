"""Learners: what every model must do, and each kind that does it."""

"""LightGBM as a learner. Nothing outside this package trains it or reads its settings."""

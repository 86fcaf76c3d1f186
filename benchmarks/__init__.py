"""How fast wfcv is. Run `python -m benchmarks.NAME --help`: rivals, quality, updates, scale."""

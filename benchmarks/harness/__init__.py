"""What the benchmarks share: options, bars, scratch projects, measurement and tables."""

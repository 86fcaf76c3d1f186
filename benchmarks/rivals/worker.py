"""Run one rival in its own process: `python -m benchmarks.rivals.worker RIVAL INPUTS OUT`.

A rival is a module whose `prepare` lays out a fold's data and returns the work to be timed.
"""

import sys
from importlib import import_module
from pathlib import Path
from time import perf_counter

import numpy as np

from benchmarks.rivals.inputs import Settings, load_fold


def main(name: str, inputs: Path, out: Path) -> None:
    rival, settings = import_module(f"benchmarks.rivals.{name}"), Settings.load(inputs)
    seconds, predictions = 0.0, []
    for fold in settings.folds:
        work = rival.prepare(load_fold(inputs, fold), settings)
        start = perf_counter()
        predictions.append(work())
        seconds += perf_counter() - start
        del work  # or two folds' data would be held at once
    np.savez(out, seconds=seconds, predictions=np.concatenate(predictions))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))

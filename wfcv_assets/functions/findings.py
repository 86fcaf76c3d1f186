"""What a look-ahead check finds, and how it tells a difference from rounding."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wfcv_assets.errors import WfcvError
from wfcv_assets.functions.cleared import Cleared

_SCALE_SAMPLE = 20_000


class LookAheadError(WfcvError):
    """A function read the future, so nothing was stored."""


class Findings(NamedTuple):
    """Each of the `leaks` reads as a sentence. `obstacle` says why there was no check, if so."""

    leaks: Sequence[Any] = ()
    obstacle: str | None = None
    cleared: Cleared | None = None

    def warnings(self, function: object) -> list[str]:
        warning = f"{function} is not verified, as it cannot run on less history: {self.obstacle}"
        return [warning] if self.obstacle else []

    def refuse_leaks(self, function: object) -> None:
        if self.leaks:
            raise LookAheadError("\n".join(f"{function}: {leak}" for leak in self.leaks))


def not_deterministic(function: object, columns: str) -> WfcvError:
    return WfcvError(
        f"{function} is not deterministic: two calls on the same bars gave different values of "
        f"{columns}. Seed any random numbers inside the function, and keep no state between calls."
    )


def rounding_noise(column: np.ndarray) -> float:
    """A difference too small to be information: a thousandth of the column's usual step."""
    stride = max(len(column) // _SCALE_SAMPLE, 1)
    steps = np.abs(column[1::stride].astype(float) - column[:-1:stride])
    steps = steps[steps > 0]
    # Where the true value is 0, an FFT leaves float64 dust in proportion to the largest value.
    dust = min(1e-13 * float(np.fmax.reduce(np.abs(column), initial=0)), 1e-9)
    return max(1e-3 * float(np.quantile(steps, 0.25)) if steps.size else 0, dust)


def differing_rows(expected: np.ndarray, got: np.ndarray, noise: float) -> np.ndarray:
    """The rows that differ by more than rounding."""
    rows = (expected != got).nonzero()[0]
    if not rows.size:
        return rows
    with np.errstate(over="ignore"):
        return rows[~np.isclose(got[rows], expected[rows], 2e-6, noise, equal_nan=True)]

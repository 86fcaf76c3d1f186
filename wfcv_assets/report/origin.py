"""What a page was made from, beyond the results that it shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version

from wfcv_assets.evaluation.chosen import ChosenPeriod


@dataclass(frozen=True)
class Origin:
    """`features` has each dataset's sources, and `out_of_date` names experiments."""

    features: Mapping[str, Sequence[str]] = field(default_factory=dict)
    out_of_date: Sequence[str] = ()
    chosen: ChosenPeriod | None = None

    @property
    def made(self) -> str:
        return f"{datetime.now(UTC):%Y-%m-%d} (UTC), by wfcv {version('wfcv')}"

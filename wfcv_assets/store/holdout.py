"""How untouched a holdout is, going by the trials log."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Self

from wfcv_assets.store.manifests import OosManifest
from wfcv_assets.store.trials import Trial


@dataclass(frozen=True)
class Holdout:
    """The holdout of a published series: its first `session`, which opens at `start`.

    `opened_by` settings have scored some of it by opening a holdout, and `scored_unsealed` have
    scored some of it while that part was not sealed; `seen_by` have done either. These go by the
    period, on any dataset of the same bars, so no new date or name resets them.
    """

    session: date
    start: datetime
    opened: bool
    reached: bool  # whether the series has any bar in it
    opened_by: int
    scored_unsealed: int
    seen_by: int

    @classmethod
    def of(cls, published: OosManifest, trials: Sequence[Trial]) -> Self | None:
        if not (day := published.holdout) or not published.holdout_start:
            return None
        seen = [[look for look in one.looks if look.last_session >= day] for one in trials]
        return cls(
            day,
            published.holdout_start,
            published.opened,
            reached=(published.last_session or date.min) >= day,
            opened_by=sum(any(look.opened for look in looks) for looks in seen),
            scored_unsealed=sum(
                any(not look.opened or (look.holdout or day) > day for look in looks)
                for looks in seen
            ),
            seen_by=sum(map(bool, seen)),
        )

    @property
    def notes(self) -> list[str]:
        name = f"The holdout from {self.session}"
        sealed = not self.opened
        said = {
            f"{name} is sealed: nothing from that session on is scored or issued.": sealed,
            f"{name} is open, but has no bars to score yet.": self.opened and not self.reached,
            f"{name} has been opened by {_settings(self.opened_by)}.": sealed and self.opened_by,
            f"{name} is not untouched: {_settings(self.scored_unsealed)} scored some of it before "
            "it was sealed, or on another dataset of the same bars.": self.scored_unsealed,
        }
        return list(filter(said.get, said))


def _settings(count: int) -> str:
    return f"{count:,} setting{'s' * (count != 1)}"

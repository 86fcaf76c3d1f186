"""A booster that knows its features' names. Fits are stored without, to be shared by content."""

import re
from collections.abc import Sequence
from typing import Any

import lightgbm

# LightGBM splits its list of names at spaces, and writes them into JSON unescaped.
_UNWRITABLE = r'[\s"\\\x00-\x1f]'


class NamedBooster(lightgbm.Booster):
    """Python sees the names as they are. LightGBM's text has `_` for what it cannot hold."""

    def __init__(self, model: str, names: Sequence[str]) -> None:
        self._names = list(names)
        line = "feature_names=" + " ".join(re.sub(_UNWRITABLE, "_", name) for name in names)
        super().__init__(model_str=re.sub(r"(?m)^feature_names=.*", lambda _: line, model, count=1))

    def __deepcopy__(self, memo: Any) -> "NamedBooster":
        return NamedBooster(self.model_to_string(num_iteration=-1), self._names)

    def feature_name(self) -> list[str]:
        return list(self._names)

    def dump_model(self, *arguments: Any, **options: Any) -> dict[str, Any]:
        return super().dump_model(*arguments, **options) | {"feature_names": self.feature_name()}

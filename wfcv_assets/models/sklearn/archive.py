"""Fitted estimators as skops files, which hold plain data and names of types, and no code.

A user's own classes and functions cannot be imported, so a file names them as attributes of this
module, which answers with those that the model function has just made.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from inspect import isclass
from io import BytesIO
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import skops.io
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression

from wfcv_assets.errors import WfcvError, listing
from wfcv_assets.models.learner import TrainingSet
from wfcv_assets.models.sklearn.fitted import Fitted, agree
from wfcv_assets.models.sklearn.parts import code_in, functions_of, is_code, is_own, name_of

_SCHEMA, _SAMPLE = "schema.json", "sample.npz"
_TRIAL_ROWS = 300
_ALWAYS_TRUSTED = {name_of(one) for one in (np.dtype, DummyRegressor, LogisticRegression)}
_own: ContextVar[Mapping[str, Any]] = ContextVar("own")


def __getattr__(name: str) -> Any:
    if name not in _own.get({}):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _own.get()[name]


class Archive:
    """Loads only the types of an unfitted `template`, and those that fitting it is seen to make.

    Nothing stored has a say in that, since whoever can change a model can change a list beside it.
    """

    def __init__(self, template: Any, classifies: bool) -> None:
        self._template, self._classifies = template, classifies
        own = list(filter(is_own, code_in(template)))
        files = [function.__globals__ for code in own for function in functions_of(code)]
        beside = [one for names in files for one in names.values() if is_code(one)]
        self._own = {name_of(one): one for one in (*filter(is_own, beside), *own)}
        # A user's class may fit any estimator that its file imports, whenever it sees fit.
        imported = {name_of(one) for one in beside if isclass(one) and hasattr(one, "fit")}
        self._trusted = _ALWAYS_TRUSTED | _types_in(self._pack(template, {}))
        self._trusted |= (imported - self._own.keys()) | {f"{__name__}.{one}" for one in self._own}

    def write(self, fitted: Fitted, sample: np.ndarray) -> bytes:
        np.savez(rows := BytesIO(), sample=sample, columns=fitted.columns, given=fitted(sample))
        return self._pack(tuple(fitted), {_SAMPLE: rows.getvalue()})

    def read(self, content: bytes, rows: int) -> tuple[Fitted, np.ndarray]:
        """The model, which was fitted on so many `rows`, and its sample of them."""
        with ZipFile(BytesIO(content)) as file:
            stored = np.load(BytesIO(file.read(_SAMPLE)), allow_pickle=False)
        types, sample = _types_in(content), stored["sample"]
        for count in sorted({min(rows, _TRIAL_ROWS), rows}):
            if types - self._trusted:
                with suppress(Exception):  # it proves nothing, then
                    trial = self._trial_fit(sample, stored["columns"].tolist(), count)
                    self._trusted |= _types_in(self._pack(tuple(trial), {}))
        if foreign := types - self._trusted:
            raise WfcvError(f"it holds {listing(sorted(foreign))}, which this model does not make.")
        token = _own.set(self._own)
        try:
            fitted = Fitted(*skops.io.loads(content, sorted(self._trusted)))
        finally:
            _own.reset(token)
        if not agree(fitted(sample), stored["given"]):
            raise WfcvError("once loaded, it does not predict as it did when it was fitted.")
        return fitted, sample

    def _trial_fit(self, sample: np.ndarray, columns: list[str], count: int) -> Fitted:
        """A fit on made-up rows like those of `sample`."""
        random = np.random.default_rng(0)
        drawn = random.integers(len(sample), size=(count, len(columns)))
        features = np.take_along_axis(sample, drawn, axis=0)
        targets = np.arange(count) % 2 if self._classifies else random.random(count)
        data = TrainingSet(features, targets, np.arange(count), columns=columns)
        return Fitted.of(self._template, data, self._classifies)

    def _pack(self, value: Any, extra: Mapping[str, bytes]) -> bytes:
        with ZipFile(BytesIO(skops.io.dumps(value))) as plain:
            files = {name: plain.read(name) for name in plain.namelist()}
        schema = json.loads(files[_SCHEMA])
        for node in _nodes(schema):
            if _name(node) in self._own:
                node.update(__module__=__name__, __class__=_name(node))
        with ZipFile(packed := BytesIO(), "w", ZIP_DEFLATED, compresslevel=1) as out:
            for name, content in {**files, **extra, _SCHEMA: json.dumps(schema).encode()}.items():
                out.writestr(name, content)
        return packed.getvalue()


def _types_in(content: bytes) -> set[str]:
    """All but plain data. skops by itself would trust any of scikit-learn's estimators."""
    with ZipFile(BytesIO(content)) as file:
        names = map(_name, _nodes(json.loads(file.read(_SCHEMA))))
    of_sklearn = {name for name in names if name.startswith("sklearn.")}
    return of_sklearn.union(skops.io.get_untrusted_types(data=content))


def _nodes(state: Any) -> Iterator[dict[str, Any]]:
    if isinstance(state, dict) and isinstance(state.get("__module__"), str):
        yield state
    if isinstance(state, dict | list):
        for inner in state.values() if isinstance(state, dict) else state:
            yield from _nodes(inner)


def _name(node: dict[str, Any]) -> str:
    return f"{node['__module__']}.{node.get('__class__')}"

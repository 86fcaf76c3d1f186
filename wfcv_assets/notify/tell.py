"""Queue what is news, and have it delivered. Anyone may ask at any time: nothing is told twice."""

import sys
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wfcv_assets.errors import WfcvError, explain
from wfcv_assets.graph import Asset, lineage
from wfcv_assets.notify.courier import dispatch, wait_briefly
from wfcv_assets.notify.news import News, failure, new_signals, new_troubles
from wfcv_assets.project import Project, find_root, project_home
from wfcv_assets.store import logs
from wfcv_assets.store.outbox import Call, Listener, Outbox, editing, outbox_file


def listen(project: Project, names: Iterable[str]) -> None:
    """Before these publish. To a `notify` that is new, all that they have so far is history."""
    known = Outbox.read(project.home).listeners
    tell(project, [name for name in names if name not in known], troubles=False)


def tell(
    project: Project, names: Iterable[str], suspects: Collection[str] = (), troubles: bool = True
) -> None:
    """Tell of these experiments' signals, and `troubles`. The `suspects` are known to be amiss."""
    named = {name for name, table in project.experiments.items() if "notify" in table}
    if not named and not outbox_file(project.home).exists():
        return
    with _delivering(project.root):
        with editing(project.home) as outbox:
            outbox.listeners = {n: one for n, one in outbox.listeners.items() if n in named}
            outbox.taken = [call for call in outbox.taken if named & set(call.experiments)]
        for name in (name for name in names if name in named):
            with editing(project.home) as outbox:
                if not (listener := _listener(outbox, project, name)):
                    continue
                with suppress(WfcvError):  # they are told once the settings are mended
                    _queue(outbox, name, new_signals(project, name, listener))
                if troubles:
                    _queue(outbox, name, new_troubles(project, name, listener, name in suspects))


def tell_at(root: Path, names: Iterable[str], suspects: Collection[str] = ()) -> None:
    """As `tell`. If `wfcv.toml` cannot be read, all hear of that through their last function."""
    try:
        project = Project.load(root)
    except (WfcvError, OSError) as error:
        if outbox_file(home := project_home(root)).exists():
            with _delivering(root), editing(home) as outbox:
                for name, listener in outbox.listeners.items():
                    _queue(outbox, name, failure(explain(error), listener))
    else:
        tell(project, names, suspects)


@contextmanager
def telling(project: Project, asset: Asset) -> Iterator[None]:
    """Around an asset's work. A study's troubles wait, to be told once for all its members."""
    published = [asset.owner] * (asset.name == "oos")
    if published:
        listen(project, published)
    try:
        yield
    except Exception:
        alone = (name for name in project.experiments if not project.study_of(name))
        tell(project, [n for n in alone if asset in lineage(project.graph, Asset(n, "report"))])
        raise
    if published:
        tell(project, published, troubles=not project.study_of(asset.owner))


@contextmanager
def seeing_calls_through() -> Iterator[None]:
    """Around a command that runs the project here. It gives `notify` a moment before it ends."""
    try:
        yield
    except WfcvError:
        if root := find_root(Path.cwd()):
            tell_at(root, [])
        raise
    finally:
        sys.stderr.write(wait_briefly())


@contextmanager
def _delivering(root: Path) -> Iterator[None]:
    with suppress(OSError):  # as on a full disk: the news keeps until the next look
        yield
        if Outbox.read(project_home(root)).pending:
            dispatch(root)


def _listener(outbox: Outbox, project: Project, name: str) -> Listener | None:
    """While its `notify` is miswritten, the one before stands."""
    with suppress(WfcvError):
        if named := project.notify(name):
            function = named.model_dump(mode="json")
            listener = outbox.listeners.setdefault(name, Listener(function, logs.now().isoformat()))
            listener.function, listener.study = function, project.study_of(name)
    return outbox.listeners.get(name)


def _queue(outbox: Outbox, name: str, news: list[News]) -> None:
    function, study = outbox.listeners[name].function, outbox.listeners[name].study
    for kind, text, signal, spare in news:
        alike = (one for one in outbox.pending if (one.study, one.text) == (study, text))
        if study and not signal and (call := next(alike, None)):
            call.experiments.append(name)
        else:
            at, late_at = logs.now().isoformat(), None if spare is None else time.time() + spare
            outbox.pending.append(Call(function, [name], study, kind, text, at, signal, late_at))

"""`wfcv.evaluate`: the judgement that an experiment's report makes, for any signals."""

from pathlib import Path

import pandas as pd
from markupsafe import escape

from wfcv_assets.evaluation.coarser import refuse_coarser_signals
from wfcv_assets.evaluation.judgement import Judgement, Terms, checked_signals
from wfcv_assets.market.prices import ReturnUnit
from wfcv_assets.market.sessions import CME_GLOBEX, Session
from wfcv_assets.report.page import render_judgement


class Evaluation(Judgement):
    """A judgement that can show itself."""

    def to_html(self, path: str | Path | None = None) -> str:
        """One page that needs no network, written to `path` if there is one."""
        page = render_judgement(self)
        if path is not None:
            Path(path).write_text(page, encoding="utf-8")
        return page

    def _repr_html_(self) -> str:
        """In a frame, so that the page's style does not reach the notebook's other cells."""
        frame = 'sandbox="allow-scripts" title="wfcv" style="width: 100%; height: 760px; border: 0"'
        return f'<iframe {frame} srcdoc="{escape(self.to_html())}"></iframe>'

    def __repr__(self) -> str:
        return f"{self.headline}\n{self.verdict.text}"


def evaluate(
    direction: pd.Series,
    bars: pd.DataFrame | pd.Series,
    horizon: str,
    trials: int = 1,
    *,
    events: pd.Series | None = None,
    entry_delay: int = 0,
    session: Session = CME_GLOBEX,
    returns: ReturnUnit = "percent",
) -> Evaluation:
    """Say whether signals have an edge. See docs/verdict.md.

    Args:
        direction: +1, 0 or -1 (or booleans, for longs) on the `ts` of the bar whose close gave
            the signal. Bars that it skips have no signal, but a series that skips all but
            the opens of larger bars is refused.
        bars: A bars table, or a series of closes.
        horizon: How long a trade is held, like "4h" or "5 bars".
        trials: How many variants were tried before this one was picked.
        events: A rule's signals, written likewise, among which `direction` chose. The verdict
            then also says whether that beat taking every event.
        entry_delay: Bars to let pass before entering at the next open.
        session: The market's hours.
        returns: "points" where prices may reach zero.

    >>> from wfcv_assets import synthetic_bars
    >>> bars = synthetic_bars(26, "1h", edge=0.5)
    >>> evaluate(bars["close"].pct_change(8) > 0, bars, "4h").headline
    'The signals predict direction, before costs.'
    """
    given = {"horizon": horizon, "trials": trials, "entry_delay": entry_delay}
    terms = Terms.parse(given | {"session": session, "unit": returns})
    market, signals = terms.market(bars), checked_signals(direction)
    refuse_coarser_signals("direction", direction.dropna().index, market, terms.session)
    if events is not None:
        checked_signals(events)  # first, so that a wrong shape gets its own error
        refuse_coarser_signals("events", events.dropna().index, market, terms.session)
    return Evaluation.on(market, signals, terms, events)

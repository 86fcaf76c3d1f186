"""A breakout rule, meta-labelled on synthetic bars: python docs/breakout.py"""

import wfcv_assets as wfcv


def breakout(bars):
    """+1 on a close above the 20 before it, -1 on one below them, and else 0."""
    close, before = bars["close"], bars["close"].shift().rolling(20)
    return (close > before.max()).astype(int) - (close < before.min()).astype(int)


bars = wfcv.synthetic_bars(80, "15min", edge=0.4)  # or wfcv.load_bars("data/raw/nq")
features = wfcv.builtin_features(bars)
sided = features.filter(regex="momentum|trend").mul(breakout(bars), axis=0).add_prefix("sided_")
returns = wfcv.forward_returns(bars, "8 bars")
folds = wfcv.generate_folds(bars, train_weeks=26, val_weeks=8)

result = wfcv.run_cv_pipeline(
    features.join(sided), returns, folds, events=breakout, bars=bars, rounds=100
)
direction = result.predictions["direction"]
print(wfcv.evaluate(direction, bars, "8 bars", events=breakout(bars)))

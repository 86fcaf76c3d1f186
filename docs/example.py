"""The notebook route, on synthetic bars: python docs/example.py"""

from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import wfcv_assets as wfcv

bars = wfcv.synthetic_bars(30, "15min", edge=0.3)  # or wfcv.load_bars("data/raw/nq")
features = wfcv.builtin_features(bars)
returns = wfcv.forward_returns(bars, "1h", outcome="scaled")
folds = wfcv.generate_folds(bars, train_weeks=16, val_weeks=4)

# The same numbers as `wfcv run` gives with these settings.
predictions, signals, results = wfcv.run_cv_pipeline(
    features, returns, folds, "long", 95, 95, rounds=[25, 50, 100]
)
for result in results:
    print(f"{result.fold.key}: {result.rounds} rounds, signal at {result.signal_threshold:.3f}")
moves = predictions["forward_return"] * 10_000
print(f"Mean move: {moves[signals].mean():.1f} bp after a signal, {moves.mean():.1f} bp overall")

# Any scikit-learn estimator: tuned on each CV window, refitted, and scored on the next.
known = returns["outcome"].notna()
nested = wfcv.nested_cross_validate(
    make_pipeline(SimpleImputer(), StandardScaler(), Lasso()),
    features[known],
    returns.loc[known, "outcome"],
    {"lasso__alpha": [0.01, 0.1]},
    cv=wfcv.NestedTimeSeriesSplit(n_splits=3, gap=4),  # the horizon is four bars
)
print(f"Lasso, mean test R squared: {nested.mean:.3f}")

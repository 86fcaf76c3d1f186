"""What the folds' models have in common: the candidates they chose and the features they used."""

import numpy as np
import pandas as pd

from wfcv_assets.evaluation.ranking import mean, rank_correlation

LARGE_DRIFT = 0.25  # the customary bound for a population stability index
_TOP = 10


def candidate_names(scores: pd.DataFrame) -> list[str]:
    """Name each row like "200 rounds", "200 rounds, max_depth=3" or "alpha=1"."""
    rounds = (
        "" if pd.isna(count) else f"{count:.0f} rounds" for count in scores["rounds"].tolist()
    )
    parts = zip(rounds, scores["settings"].tolist(), strict=True)
    return [", ".join(filter(None, pair)) or "defaults" for pair in parts]


def summarize_candidates(scores: pd.DataFrame) -> pd.DataFrame:
    """Each candidate's mean losses over the folds, and how many chose it, indexed by name."""
    table = scores.groupby(["settings", "rounds"], as_index=False, observed=True, dropna=False).agg(
        cv_loss=("cv_loss", "mean"), oos_loss=("oos_loss", "mean"), times_chosen=("chosen", "sum")
    )
    return table.set_axis(candidate_names(table))


def choice_summary(scores: pd.DataFrame) -> dict[str, float]:
    """What nested selection scored, and how often it ran into an end of the range of rounds."""
    chosen = scores[scores["chosen"].astype(bool)]
    offered = scores["rounds"].astype(float)
    rounds = offered[chosen.index[chosen["cv_loss"].notna()]].dropna().to_numpy()
    return {
        "nested_oos_loss": mean(chosen["oos_loss"].dropna().to_numpy()),
        "fewest_rounds_share": mean(rounds == offered.min()),
        "most_rounds_share": mean(rounds == offered.max()),
    }


def summarize_features(features: pd.DataFrame) -> pd.DataFrame:
    """Each feature's share of gain and its drift over the folds, the most important first."""
    shares = _gain_shares(features)
    in_top = (shares.rank(axis=1, ascending=False, method="min") <= _TOP) & (shares > 0)
    low, high = np.quantile(shares, [0.1, 0.9], axis=0) if len(shares) else (np.nan, np.nan)
    drift = features.groupby("feature", observed=True)["drift"]
    table = pd.DataFrame({"drift_median": drift.median(), "drift_max": drift.max()})
    gains = {"gain_share": shares.mean(), "gain_share_low": low, "gain_share_high": high}
    table = table.join(pd.DataFrame(gains | {"top_ten_share": in_top.mean()}))
    return table.sort_values("gain_share", ascending=False, kind="stable")


def importance_stability(features: pd.DataFrame) -> dict[str, float]:
    """The rank correlation of gains between neighbouring folds, and between far ones.

    Neighbours share most of their training rows, so they agree even on noise.
    """
    shares = _gain_shares(features).to_numpy()

    def agreement(lag: int) -> float:
        pairs = zip(shares, shares[lag:], strict=False)
        found = np.array([rank_correlation(*pair) for pair in pairs])
        return mean(found[~np.isnan(found)])

    return {
        "importance_stability": agreement(1),
        "importance_stability_far": agreement(max(len(shares) // 2, 1)),
    }


def _gain_shares(features: pd.DataFrame) -> pd.DataFrame:
    """A row for each fold whose model made a split, and a column for each feature."""
    gains = features.pivot(index="fold", columns="feature", values="gain").astype(float).fillna(0)
    gains = gains[gains.sum(axis=1) > 0]
    return gains.div(gains.sum(axis=1), axis=0)

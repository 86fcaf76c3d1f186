"""An experiment's numbers: the judgement of its signals, and the scores of its models."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.evaluation import events, models
from wfcv_assets.evaluation.evidence import Evidence
from wfcv_assets.evaluation.gains import gains_by
from wfcv_assets.evaluation.holdout import HoldoutVerdict
from wfcv_assets.evaluation.judgement import Judgement, Terms
from wfcv_assets.evaluation.scores import bunching, calibration, score_folds
from wfcv_assets.evaluation.tails import Tails
from wfcv_assets.evaluation.tidy import tidy
from wfcv_assets.evaluation.verdict import Verdict, predicts_volatility
from wfcv_assets.evaluation.wording import number, percent

_FOLD_DECISIONS = [
    *("label_threshold", "signal_threshold", "short_label_threshold", "short_signal_threshold"),
    *("rounds", "train_rows", "rows_purged"),
]
_IMPLAUSIBLE_RANK_IC = 0.3


@dataclass(frozen=True, eq=False)
class Assessment:
    """`verdict` is the judgement's, with what the models add to its reasons.

    `metrics` is the tidy form (fold, metric, item, value) of all the rest.
    """

    judgement: Judgement
    verdict: Verdict
    metrics: pd.DataFrame
    pooled: dict[str, float]
    folds: pd.DataFrame
    calibration: pd.DataFrame
    candidates: pd.DataFrame
    features: pd.DataFrame
    holdout: HoldoutVerdict | None

    @property
    def gist(self) -> tuple[str, str]:
        """A headline and its reasons, for a terminal. An opened holdout's come first."""
        whole = self.verdict
        if not self.holdout:
            return whole.headline, whole.text
        own, scope = self.holdout.verdict, "Over the whole period, holdout included"
        return own.headline, f"{own.text}\n{scope}: {whole.headline} {whole.text}"


def judge(evidence: Evidence) -> Judgement:
    """The verdict on an experiment's signals, with its trials taken to be independent."""
    if evidence.oos.empty:
        raise WfcvError(f"{evidence.name} has no out-of-sample bars to assess. Run it first.")
    terms = Terms(
        horizon=evidence.horizon,
        trials=evidence.trials,
        entry_delay=evidence.entry_delay,
        session=evidence.session,
        unit=evidence.unit,
    )
    direction = evidence.oos["direction"].set_axis(evidence.oos["ts"])
    return Judgement.of(direction, evidence.bars, terms, events.sides_of_events(evidence))


def assess(evidence: Evidence, judgement: Judgement | None = None) -> Assessment:
    """Measure an experiment and say whether to believe it. See docs/verdict.md."""
    judgement = judgement or judge(evidence)
    scores, overall = score_folds(asked := events.as_asked(evidence))
    overall |= {
        "mean_fold_auc": scores["auc"].mean(),
        "intended_rate": evidence.task.intended_rate,
        **bunching(scores["signals"].to_numpy()),
        **models.choice_summary(evidence.candidate_scores),
        **models.importance_stability(evidence.features),
    }
    own = {name: float(value) for name, value in overall.items() if name not in judgement.pooled}
    if holdout := judge_holdout(evidence):
        own |= holdout.metrics
    pooled = own | judgement.pooled

    folds = _fold_table(evidence, scores, judgement.earnings.signals)
    bins, features = calibration(asked), models.summarize_features(evidence.features)
    each = evidence.candidate_scores
    candidates, losses = models.summarize_candidates(each), ["cv_loss", "oos_loss"]
    metrics = [
        judgement.metrics,
        tidy(pd.DataFrame([own])),
        tidy(folds, fold=folds.index),
        tidy(bins, item=bins.index),
        tidy(candidates[[*losses, "times_chosen"]], item=candidates.index),
        tidy(each[[*losses, "chosen"]], fold=each["fold"], item=models.candidate_names(each)),
        tidy(features, item=features.index),
    ]
    table = pd.concat(metrics, ignore_index=True)
    verdict = _with_the_models_part(judgement.verdict, evidence, pooled)
    return Assessment(judgement, verdict, table, pooled, folds, bins, candidates, features, holdout)


def judge_holdout(evidence: Evidence) -> HoldoutVerdict | None:
    """If it has opened one that has bars."""
    last = evidence.oos["ts"].iloc[-1]
    if not (holdout := evidence.holdout) or last < holdout.start:
        return None
    trials = max(holdout.settings, 1) + holdout.others
    part = replace(evidence.between(holdout.start, last), trials=trials)
    return HoldoutVerdict(holdout, judge(part))


def _with_the_models_part(
    verdict: Verdict, evidence: Evidence, pooled: Mapping[str, float]
) -> Verdict:
    if verdict.conclusion == "too few":
        return replace(verdict, advice="Add history, or move signal_percentile towards 50.")
    task, tails, reasons = evidence.task, Tails.of(evidence.task), list(verdict.reasons)
    if pooled["wanted_tail_rate"] >= 0 and (task.is_classifier or tails.fixed):
        reasons.append(
            f"{percent(pooled['wanted_tail_rate'], 0)} of signals {tails.won} and "
            f"{percent(pooled['opposite_tail_rate'], 0)} {tails.lost}."
        )
    if task.is_classifier and predicts_volatility(pooled) and pooled["volatility_auc"] >= 0:
        reasons.append(
            f"The model's AUC is {number(pooled['auc'], 2)}, and trailing volatility alone "
            f"scores {number(pooled['volatility_auc'], 2)}."
        )
    if pooled["rank_ic"] > _IMPLAUSIBLE_RANK_IC:
        reasons.append(
            f"A rank IC of {number(pooled['rank_ic'], 2)} is more than markets usually allow: "
            "suspect a feature that sees the future, and run `wfcv audit`."
        )
    advice = verdict.advice
    if advice and (task.side, task.target, task.outcome) == ("both", "return", "scaled"):
        advice = "This recipe looks for direction already: try other features, or another horizon."
    return replace(verdict, reasons=tuple(reasons), advice=advice)


def _fold_table(evidence: Evidence, scores: pd.DataFrame, signals: pd.DataFrame) -> pd.DataFrame:
    """A row of floats for every fold, the empty ones too."""
    rows = evidence.oos["ts"].searchsorted(signals.index)
    returns = gains_by(signals, evidence.oos["fold"].array[rows], evidence.folds["fold"].tolist())
    drift = evidence.features.groupby("fold", observed=True)["drift"].median()
    decisions = evidence.folds.set_index("fold").filter(_FOLD_DECISIONS)
    tables = [decisions, scores, returns, drift.to_frame("drift_median")]
    first, *rest = (table.set_axis(table.index.astype(str)).astype(float) for table in tables)
    return first.join(rest).fillna({"rows": 0, "labelled_rows": 0, "signals": 0})

"""The whole `wfcv run` process, from nothing, beside other ways to walk forward.

  bare        one `lgb.train` on all cores and one predict per fold
  plain       the nested recipe: inner fit, a pass per candidate, refit, training predictions
  mlforecast  `MLForecast.cross_validation`: one fit per fold
  qlib        `LGBModel`: one fit per fold

The bare loop runs on every kind of experiment, mlforecast and qlib on the classic recipe and on
regression, and the plain recipe on the classic one. All get wfcv's features, folds, purged targets
and `thin = 1` LightGBM settings. mlforecast and qlib are installed on first use, each in an
environment of its own under benchmarks/.envs.
"""

"""`wfcv.Live`: the signals of bars that a trading program brings, before the project has them."""

"""Tell the user's `notify` function of new signals, stalls, failures and recoveries."""

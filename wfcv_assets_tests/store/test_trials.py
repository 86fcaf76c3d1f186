from wfcv_assets.store.trials import log_trial, trials_log
from wfcv_assets_tests.sandbox import Sandbox


def test_a_key_that_an_older_version_lacked_makes_no_new_trial(tmp_path):
    project = Sandbox(tmp_path).plan().project
    dataset = {"features": [{}], "feature_digest": "abc"}
    older = {"side": "long", "dataset": dataset}
    newer = older | {"entry_delay": 0, "dataset": dataset | {"stamp": "open", "symbol": None}}
    for settings in (older, newer):
        log_trial(project, "fut", "long", settings)
    assert len(trials_log(project, "fut").rows) == 1
    log_trial(project, "fut", "long", newer | {"entry_delay": 1})
    assert len(trials_log(project, "fut").rows) == 2

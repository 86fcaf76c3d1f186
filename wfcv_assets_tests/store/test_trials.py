from wfcv_assets.store import logs
from wfcv_assets_tests.sandbox import Sandbox


def test_a_key_that_an_older_version_lacked_makes_no_new_trial(tmp_path):
    project = Sandbox(tmp_path).plan().project
    dataset = {"features": [{}], "feature_digest": "abc"}
    older = {"side": "long", "dataset": dataset}
    newer = older | {"entry_delay": 0, "dataset": dataset | {"stamp": "open", "symbol": None}}
    for settings in (older, newer):
        logs.log_trial(project, "fut", "long", settings)
    assert logs.count_trials(project, "fut") == 1
    logs.log_trial(project, "fut", "long", newer | {"entry_delay": 1})
    assert logs.count_trials(project, "fut") == 2

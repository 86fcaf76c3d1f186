"""Dagster shows the look-ahead check of an experiment's own functions."""

import dagster as dg
import pytest

from wfcv_assets_tests.platform.test_own_functions import make_project


def last_check(project):
    key = dg.AssetCheckKey(dg.AssetKey(["long", "returns"]), "no_look_ahead")
    with project.instance() as instance:
        return instance.get_latest_asset_check_evaluation_record(key).evaluation


@pytest.mark.slow
def test_a_rule_that_peeks_fails_the_check_until_it_is_mended(tmp_path):
    project = make_project(tmp_path, events="events.py:peeking_rule")
    project.run(ok=False)
    assert not last_check(project).passed
    assert "looks ahead" in last_check(project).description
    project.set(events="events.py:breakout")
    project.run()
    assert last_check(project).passed

"""Fixtures that the tests share with the source's worked examples."""

import pytest

from wfcv_assets_tests.sandbox import Sandbox


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A project that has run: four folds from 2023-02-19, the last still open. Do not change it."""
    sandbox = Sandbox(tmp_path_factory.mktemp("finished"))
    sandbox.run()
    return sandbox


@pytest.fixture(autouse=True)
def _examples_of_stored_results_run_in_a_project(request, monkeypatch):
    if request.node.name.startswith(("wfcv_assets.notebook.", "wfcv_assets.live.")):
        monkeypatch.chdir(request.getfixturevalue("finished").root)

import pytest

from wfcv_assets_tests.sandbox import Sandbox


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A project that has run: four folds from 2023-02-19, the last still open. Do not change it."""
    sandbox = Sandbox(tmp_path_factory.mktemp("finished"))
    sandbox.run()
    return sandbox


@pytest.fixture
def project(finished, tmp_path):
    """A copy of `finished` to change."""
    return finished.copy(tmp_path / "project")


@pytest.fixture
def new_project(tmp_path):
    return lambda *arguments, **settings: Sandbox(tmp_path / "new", *arguments, **settings)

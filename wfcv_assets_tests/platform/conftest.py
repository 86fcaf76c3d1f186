import pytest

from wfcv_assets_tests.sandbox import Sandbox


@pytest.fixture
def project(finished, tmp_path):
    """A copy of `finished` to change."""
    return finished.copy(tmp_path / "project")


@pytest.fixture
def new_project(tmp_path):
    return lambda *arguments, **settings: Sandbox(tmp_path / "new", *arguments, **settings)

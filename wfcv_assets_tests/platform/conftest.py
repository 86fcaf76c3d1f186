import pytest

from wfcv_assets.defs import sensor
from wfcv_assets_tests.platform.ticker import Ticker
from wfcv_assets_tests.sandbox import Sandbox


@pytest.fixture
def project(finished, tmp_path):
    """A copy of `finished` to change."""
    return finished.copy(tmp_path / "project")


@pytest.fixture
def new_project(tmp_path):
    return lambda *arguments, **settings: Sandbox(tmp_path / "new", *arguments, **settings)


@pytest.fixture
def ticker(project, monkeypatch):
    monkeypatch.setattr(sensor, "SETTLE_SECONDS", 0)
    project.run()
    with project.instance() as instance:
        yield Ticker(project, instance)

from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """Real market data, which may not be redistributed and so lies outside the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no real market data beside the checkout")
    return folder

import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import wfcv_assets as wfcv
from wfcv_assets.cv.folds import FoldSettings
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.models.lightgbm.settings import ModelSettings
from wfcv_assets.targets.returns import ReturnSettings

PUBLIC = [name for name in wfcv.__all__ if name not in ("CME_GLOBEX", "WfcvError")]


def test_the_layers_hold():
    command = [str(Path(sys.executable).with_name("lint-imports")), "--no-cache"]
    checkout = Path(__file__).parents[1]
    result = subprocess.run(command, cwd=checkout, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout
    assert "3 kept" in result.stdout


@pytest.mark.parametrize("name", PUBLIC)
def test_each_public_name_has_an_example_and_names_its_parameters(name):
    public = getattr(wfcv, name)
    assert ">>>" in inspect.getdoc(public)
    kinds = {parameter.kind for parameter in inspect.signature(public).parameters.values()}
    assert inspect.Parameter.VAR_KEYWORD not in kinds


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("load_bars", BarSettings),
        ("forward_returns", ReturnSettings),
        ("generate_folds", FoldSettings),
        ("WalkForwardSplit", FoldSettings),
        ("run_cv_pipeline", ModelSettings),
    ],
)
def test_each_setting_is_a_parameter_with_the_same_default(name, settings):
    parameters = inspect.signature(getattr(wfcv, name)).parameters
    for key, field in settings.model_fields.items():
        assert parameters[key].default in (None, field.get_default(call_default_factory=True))

import runpy

import pytest

from mcusia_spark import Config, InputError, load_config
from mcusia_spark.config import MODEL_NAMES
from mcusia_spark.config.loading import parse_override
from mcusia_spark.models.registry import MODELS
from tests.helpers import ROOT


def test_later_layers_win_over_files_and_presets(write):
    file = write(
        '\ufeffseed = 3\r\n[input]\r\npreset = "ml-1m"\r\n[model]\r\nalpha = 0.5\r\nclusters = 2'
    )
    config = load_config(
        file, parse_override("model.clusters=7"), {"input.items.encoding": "cp1252"}
    )
    assert (config.seed, config.model.alpha, config.model.clusters) == (3, 0.5, 7)
    assert (config.input.items.encoding, config.input.items.delimiter) == ("cp1252", "::")


@pytest.mark.parametrize(
    ("override", "said"),
    [
        ("model.clustres=3", "model.clustres: no such setting. Did you mean model.clusters?"),
        ("model.alpha=1.5", "model.alpha"),
        ("model.alpha=nan", "model.alpha"),
        ("model.name=svd", "model.name"),
        ("lists.top_n=10001", "lists.top_n"),
        ("input.scale=[5,1]", "input.scale"),
        ("input.encoding=klingon", "input.encoding"),
        ("input.preset=netflix", "input.preset"),
        ("input.ratings.columns.usr=a", "input.ratings.columns.usr"),
        ("model=3", "model"),
        ("clusters", "key=value"),
    ],
)
def test_a_bad_setting_is_named(override, said):
    with pytest.raises(InputError, match=said):
        load_config(parse_override(override))


def test_reader_options_are_never_shared():
    config = load_config(
        {"input.ratings.options.password": "hunter2", "input.ratings.format": "jdbc"}
    )
    assert config.input.ratings.options == {"password": "hunter2"}
    assert "hunter2" not in str(config.shareable())


def test_every_name_has_a_model():
    assert tuple(MODELS) == MODEL_NAMES


def test_the_generated_files_are_current_and_hold_the_defaults():
    for path, content in runpy.run_path(ROOT / "docs" / "generate_settings.py")["FILES"].items():
        assert path.read_text("utf-8") == content(), "run docs/generate_settings.py"
    assert load_config(ROOT / "conf" / "default.toml").model_dump() == Config().model_dump()

import pytest

from mcusia_spark import InputError
from mcusia_spark.config import load_config


@pytest.mark.parametrize(
    ("horizon", "seconds"),
    [("auto", None), ("next", None), ("90m", 5_400), ("1.5h", 5_400), ("2w", 1_209_600)],
)
def test_a_horizon_in_seconds(horizon, seconds):
    assert load_config({"model.horizon": horizon}).model.horizon_seconds == seconds


@pytest.mark.parametrize("horizon", ["", "7", 7, "0d", "-1h", "3 months", "1M"])
def test_a_bad_horizon_is_refused_by_name(horizon):
    with pytest.raises(InputError, match=r"model\.horizon"):
        load_config({"model.horizon": horizon})

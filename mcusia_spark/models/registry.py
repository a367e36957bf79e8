"""Every model, by the name that selects it."""

from mcusia_spark.models.als import Als
from mcusia_spark.models.base import Model
from mcusia_spark.models.baselines import Bias, Popular
from mcusia_spark.models.mcusia import Mcusia
from mcusia_spark.models.plus import McusiaPlus
from mcusia_spark.models.rivals import Cbpcc, CfPD, Cos, Ed, Pcc
from mcusia_spark.models.smcug import Smcug

MODELS: dict[str, type[Model]] = {
    "mcusia-plus": McusiaPlus,
    "mcusia": Mcusia,
    "smcug": Smcug,
    "popular": Popular,
    "bias": Bias,
    "als": Als,
    "cos": Cos,
    "pcc": Pcc,
    "ed": Ed,
    "cf-p-d": CfPD,
    "cbpcc": Cbpcc,
}

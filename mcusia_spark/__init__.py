"""A batch recommender for Apache Spark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mcusia_spark.api import Recommender, fit, load
    from mcusia_spark.config import Config, load_config
    from mcusia_spark.errors import InputError
    from mcusia_spark.evaluation.compare import evaluate
    from mcusia_spark.publishing.store import current_lists

__all__ = [
    "Config",
    "InputError",
    "Recommender",
    "current_lists",
    "evaluate",
    "fit",
    "load",
    "load_config",
]
__version__ = "0.1.0"

_HOMES = {
    "Config": "config",
    "load_config": "config",
    "InputError": "errors",
    "evaluate": "evaluation.compare",
    "Recommender": "api",
    "fit": "api",
    "load": "api",
    "current_lists": "publishing.store",
}


def __getattr__(name: str) -> Any:
    # Lazy, so that `mcusia --help` and every Python worker import only what they use.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

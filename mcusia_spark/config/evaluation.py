"""The `[evaluation]` settings."""

from datetime import date, datetime
from typing import Literal

from pydantic import Field

from mcusia_spark import limits
from mcusia_spark.config.section import Names, Section

SplitName = Literal["auto", "backtest", "random", "k-fold", "per-user", "leave-last-out", "time"]


class EvaluationSettings(Section):
    """How models are measured."""

    split: SplitName = "auto"
    """How the test side is chosen. `auto`: `backtest` if the input has times, else `random`."""
    rounds: int = Field(default=3, ge=1, le=20)
    """`backtest`: the number of cut-offs, one `model.horizon` apart."""
    test_share: float = Field(default=0.2, gt=0, lt=1)
    """`random`, `per-user`, `time`: the share of ratings that is held out."""
    folds: int = Field(default=5, ge=2, le=20)
    """`k-fold`: the number of folds."""
    cutoff: str | datetime | date | None = None
    """`backtest`, `time`: the first moment that is tested, as an ISO date or epoch."""
    events: Names = []
    """The event types that count as a hit, such as `purchase`. Empty: all that show interest."""
    k: int = Field(default=10, ge=1, le=limits.TOP_N)
    """The length at which lists are cut."""
    heavy_from: int = Field(default=20, ge=2)
    """Training ratings from which a user is heavy. With fewer they are light, with none cold."""

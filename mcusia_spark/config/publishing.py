"""The `[output]` and `[gates]` settings."""

from typing import Annotated, Literal

from pydantic import Field

from mcusia_spark.config.section import Listed, Section

Export = Literal["csv", "csv-raw", "jsonl", "per-user"]


class OutputSettings(Section):
    """What a run writes besides Parquet, and what it keeps."""

    formats: Annotated[list[Export], Listed] = []
    """More forms of the answers: `csv`, `csv-raw` (never escaped), `jsonl`, `per-user`."""
    table: str | None = Field(default=None, pattern=r"^\w+(\.\w+){0,2}$")
    """A catalog table that follows the current lists."""
    keep_runs: int | None = Field(default=None, ge=1)
    """Delete all but this many published runs, those rolled back first. Unset: keep all."""


class GateSettings(Section):
    """When a run is not published, and a model is not saved."""

    enabled: bool = True
    """Check the gates. `--force` turns them off."""
    max_drop: float = Field(default=0.3, ge=0, le=1)
    """The largest share by which ratings, users or rows may fall from the last seven runs."""
    max_age_hours: float | None = Field(default=None, gt=0)
    """How long ago the newest event may be, by the clock. Unset: any time."""
    min_ndcg: float | None = Field(default=None, ge=0, le=1)
    """A floor on held-out nDCG, measured by the `evaluation` settings. Costs a second fit."""

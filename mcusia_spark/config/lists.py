"""The `[lists]` settings."""

from pydantic import Field

from mcusia_spark import limits
from mcusia_spark.config.section import Names, Section


class ListSettings(Section):
    """The lists."""

    top_n: int = Field(default=10, ge=1, le=limits.TOP_N)
    """How many items each user gets."""
    allow_rated: bool = False
    """Let a list hold items that its user has rated, viewed or bought."""
    only_rated: bool = False
    """List only items that the user has rated, viewed or bought: buy it again."""
    allow_events: Names = []
    """Event types that do not keep an item out of its user's list, such as `view`."""
    max_per_attribute: int | None = Field(default=None, ge=1)
    """The most items in one list that may share an attribute."""
    cold_item_slots: int = Field(default=0, ge=0)
    """Places at the end of each list that are kept for items which nobody has rated."""
    reasons: bool = False
    """Add a `reason` column."""

    @property
    def repeats_allowed(self) -> bool:
        return self.allow_rated or self.only_rated

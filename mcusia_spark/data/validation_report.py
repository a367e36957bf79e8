"""What was understood of each input table, and what became of its rows."""

from dataclasses import dataclass, field
from typing import Any

from mcusia_spark.io.tables import Table


@dataclass(frozen=True)
class ValidationReport:
    tables: tuple[Table, ...] = ()
    """The tables that were read, each with its row counts."""
    inputs: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each table by name, its summary as JSON."""

    def __add__(self, other: "ValidationReport") -> "ValidationReport":
        return ValidationReport(self.tables + other.tables, self.inputs | other.inputs)

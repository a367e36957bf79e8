"""The rules that rest on columns of the items and users: matches, categories, columns to show."""

import operator
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from mcusia_spark import columns as c
from mcusia_spark import limits
from mcusia_spark.config import Config
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.item_columns import ItemValues
from mcusia_spark.engine.progress import log
from mcusia_spark.errors import InputError
from mcusia_spark.io.specs import plain
from mcusia_spark.linalg.matches import Match, OneValue
from mcusia_spark.linalg.ranking import EMPTY, Ranked
from mcusia_spark.linalg.sparse import Array, Sparse, column_counts, entry_cells, stack

_BAR = r"\|"
_ANY_MARK = "[|,;]"
_OUR_COLUMNS = (c.USER, c.ITEM, c.SIMILAR_ITEM, c.RANK, c.SCORE, c.SIMILARITY, c.SOURCE, c.REASON)


@dataclass(frozen=True)
class ColumnMatch:
    user_column: str
    """Its name in the blocks' tables."""
    values: ItemValues
    for_nobody: Match

    @staticmethod
    def of(user_column: str, values: ItemValues) -> "ColumnMatch":
        holders = stack([values.holders, Sparse((1, values.holders.shape[1]), dtype=np.float32)])
        cells = np.append(np.sort(entry_cells(holders)), np.iinfo(np.int64).max)
        match = OneValue(np.zeros(0, int), holders, cells, column_counts(holders) == 0)
        return ColumnMatch(user_column, values, match)

    def for_users(self, users: pa.Table) -> Match:
        found = self.values.find(users[self.user_column])
        return self.for_nobody.with_values(np.where(found < 0, len(self.values.keys), found))


@dataclass(frozen=True)
class Rules:
    """What the tasks need. None of it is larger than the catalogue."""

    factors: Array | None = None
    """Each item's boost, above 0."""
    matches: tuple[ColumnMatch, ...] = ()
    categories: ItemValues | None = None
    columns: dict[str, pa.Array] = field(default_factory=dict)
    """To stand beside the ids: a cell for each item."""

    @property
    def lists_each(self) -> int:
        """How many lists a user or an item gets."""
        return len(self.categories.keys) if self.categories else 1

    def category_masks(self, at_once: int) -> Iterator[Array]:
        """Categories × items, in about equal parts of at most so many rows."""
        assert self.categories
        holders = self.categories.holders
        for rows in np.array_split(np.arange(self.lists_each), -(-self.lists_each // at_once)):
            yield holders[rows].astype(bool).toarray()

    def extra_fields(self) -> list[pa.Field]:
        """The columns that these rules add to a table of lists."""
        category = [pa.field(c.CATEGORY, pa.string())] if self.categories else []
        return category + [pa.field(name, cells.type) for name, cells in self.columns.items()]

    def placed(self, ranked: Ranked) -> tuple[Array, Array, dict[str, Array | pa.Array]]:
        """The row and the item of each filled place, and its rank, score and extra columns."""
        rows, places = np.nonzero(ranked.items != EMPTY)
        items = ranked.items[rows, places]
        categories, ranks = np.divmod(places, ranked.items.shape[1] // self.lists_each)
        columns = {c.RANK: ranks + 1, c.SCORE: ranked.scores[rows, places]}
        if self.categories:
            columns[c.CATEGORY] = self.categories.names.take(categories)
        return rows, items, columns | {name: own.take(items) for name, own in self.columns.items()}


def read_matches(data: Dataset, catalogue: Catalogue, config: Config) -> tuple[ColumnMatch, ...]:
    return tuple(
        ColumnMatch.of(
            _user_column(data, of_user), matched_values(data, catalogue, config, of_item)
        )
        for of_user, of_item in config.lists.matched_columns
    )


def matched_values(data: Dataset, catalogue: Catalogue, config: Config, name: str) -> ItemValues:
    """`UK, FR` is two values and `Korea, Republic of` one, so a cell counts in both ways."""
    stated = config.input.items.separator
    separators = [_BAR, _ANY_MARK] if stated is None else [re.escape(stated)]
    return data.item_columns.column(name, catalogue, "lists.match").values(catalogue, separators)


def match_objections(data: Dataset, matches: tuple[ColumnMatch, ...]) -> list[str]:
    """Warns of users whose value no item has, and objects if that is everyone."""

    def counted(users: pa.Table) -> Counter[int | None]:
        found = (match.values.find(users[match.user_column]) >= 0 for match in matches)
        return Counter({None: len(users)} | dict(enumerate(int(each.sum()) for each in found)))

    if not matches:
        return []
    counts = data.blocks.map(lambda block: counted(block.table)).reduce(operator.add, Counter())
    objections = []
    for at, match in enumerate(matches):
        name = match.user_column.removeprefix(c.ATTRIBUTE_MARK)
        if not counts[at] and len(match.values.keys):
            examples = ", ".join(map(repr, match.values.names[:3].to_pylist()))
            objections.append(f"lists.match: no user's {name} is one of the items' ({examples})")
        elif unmatched := counts[None] - counts[at]:
            log.warning(
                "lists.match: %d of %d users have no %s that an item has. "
                "They get only the items without one",
                *(unmatched, counts[None], name),
            )
    return objections


def read_categories(data: Dataset, catalogue: Catalogue, config: Config) -> ItemValues | None:
    if (name := config.lists.per) is None:
        return None
    stated = config.input.items.separator
    usual = _ANY_MARK if "genre" in plain(name) else _BAR
    column = data.item_columns.column(name, catalogue, "lists.per")
    values = column.values(catalogue, [usual if stated is None else re.escape(stated)])
    if not len(values.keys):
        raise InputError(f"lists.per: no item has a {name}")
    if len(values.keys) > limits.CATEGORIES:
        raise InputError(
            f"lists.per: {name} has {len(values.keys):,} values; the limit is {limits.CATEGORIES:,}"
        )
    return values


def read_columns(data: Dataset, catalogue: Catalogue, config: Config) -> dict[str, pa.Array]:
    """A column whose name the output already has gets the prefix `item_`."""
    taken = {*_OUR_COLUMNS, *([c.CATEGORY] if config.lists.per else [])}
    found = {}
    for name in {name.lower(): name for name in config.lists.item_columns}.values():
        column = data.item_columns.column(name, catalogue, "lists.item_columns")
        found[f"item_{name}" if name.lower() in taken else name] = column.for_output(catalogue)
    return found


def _user_column(data: Dataset, name: str) -> str:
    for own in data.schema.profile_names:
        if plain(own) == plain(name):
            return c.ATTRIBUTE_MARK + own
    raise InputError(
        f"lists.match names {name!r}, but the users have no such column. Give --users with it, "
        "and name it in input.users.attributes if that is set. A saved model keeps the column if "
        "lists.match named it when it was fitted"
    )

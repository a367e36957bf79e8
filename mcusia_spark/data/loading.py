"""From sources to a data set, in one pass that also makes every check."""

import operator
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession

from mcusia_spark import limits
from mcusia_spark.columns import BASKET, EVENT, ITEM, RATING, TITLE, USER, WEIGHT
from mcusia_spark.config import InputSettings
from mcusia_spark.data.blocks import Block, block_count, in_pieces, pack
from mcusia_spark.data.catalogue_limit import check_item_sketch, check_items_table, item_sketch
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.events import DETAILS
from mcusia_spark.data.items import Items
from mcusia_spark.data.scale_detection import refuse_strays
from mcusia_spark.data.schema import Schema
from mcusia_spark.data.statistics import InputStatistics
from mcusia_spark.data.titles import NO_TITLES, by_item, most_frequent_titles, title_counts
from mcusia_spark.data.users import KEY
from mcusia_spark.data.validation_report import (
    ValidationReport,
    leaves_items_undescribed,
    side_table_account,
)
from mcusia_spark.engine.partitioned import Partitioned, ShuffleKey
from mcusia_spark.engine.progress import log
from mcusia_spark.engine.session import many_short_rows, task_count, together
from mcusia_spark.errors import InputError
from mcusia_spark.io import ids, specs
from mcusia_spark.io.counts import RowCounts, RowStatus
from mcusia_spark.io.sources import Source
from mcusia_spark.io.tables import Table
from mcusia_spark.linalg.sketch import DistinctSketch
from mcusia_spark.linalg.sparse import row_lengths

Piece = tuple[ShuffleKey, tuple[str, pa.Table | RowCounts | DistinctSketch]]
"""Some rows or row counts on their way to a block, under the name of what they are."""

_RATINGS = "ratings"
_USERS = "users"
_TITLES = "titles"
_SAVED_USERS = "saved users"
_ITEM_SKETCH = "item sketch"
_HAD_RATINGS = "had ratings"


@dataclass(frozen=True)
class _Summary:
    """What went into some blocks."""

    row_counts: dict[str, RowCounts]
    people: Counter[str]
    """How many users the users table lists, and how many of those have ratings."""
    statistics: InputStatistics
    titles: pa.Table

    def __add__(self, other: "_Summary") -> "_Summary":
        return _Summary(
            {name: counts + other.row_counts[name] for name, counts in self.row_counts.items()},
            self.people + other.people,
            self.statistics + other.statistics,
            pa.concat_tables([self.titles, other.titles]),
        )


def read_dataset(
    spark: SparkSession,
    ratings: Source,
    items: Source | None,
    users: Source | None,
    settings: InputSettings,
    remembered: Dataset | None = None,
    spec: specs.TableSpec = specs.RATINGS,
) -> tuple[Dataset, ValidationReport]:
    """Without a users table, users keep the attributes that they have in `remembered`."""

    def opened(source: Source | None, spec: specs.TableSpec) -> Table | None:
        return None if source is None else Table.open(spark, source, spec, settings)

    rated, item_table, people = together(
        partial(opened, ratings, spec),
        partial(opened, items, specs.ITEMS),
        partial(opened, users, specs.USERS),
    )
    remembered = None if people else remembered
    schema = _schema(rated, people, remembered)
    blocks, summaries = _packed(rated, people, remembered, schema).persist_apart()
    try:
        with nullcontext() if rated.opened.scan else many_short_rows(spark):
            (described, item_table), summary = together(
                partial(read_items, item_table, settings),
                partial(summaries.reduce, operator.add),
            )
        rated = rated.checked(summary.row_counts[_RATINGS])
        people = people and people.checked(summary.row_counts[_USERS])
        _check_values(rated, summary.statistics, schema, settings)
        report = _report(rated, item_table, people, described, summary)
        schema = _with_id_types(schema, report.tables, remembered)
        data = Dataset.of(blocks, schema, summary.statistics, described, settings)
    except InputError:
        blocks.unpersist()
        raise
    return replace(data, catalogue=data.catalogue.with_titles(summary.titles)), report


def regrouped(blocks: Partitioned[Block], schema: Schema) -> Partitioned[Block]:
    """The same users and events, packed anew into `schema.blocks` blocks."""

    def pieces(block: Block) -> Iterator[Piece]:
        yield from _keyed(_RATINGS, [block.event_rows(schema.implicit)], schema.blocks)
        yield from _keyed(_USERS, [block.table.drop_columns(KEY)], schema.blocks)

    return _grouped([blocks.flat_map(pieces)], schema).map(operator.itemgetter(0))


def _schema(rated: Table, people: Table | None, remembered: Dataset | None) -> Schema:
    """What is known before any row is read. Ids may yet need wider types."""
    names = remembered.schema.profile_names if remembered else []
    return Schema(
        blocks=block_count(max(rated.size, people.size if people else 0)),
        user_type=rated.given_type(USER),
        item_type=rated.given_type(ITEM),
        profile_names=people.attribute_names if people else names,
        implicit=not rated.has(RATING),
        details=[name for name in DETAILS if rated.has(EVENT if name == WEIGHT else name)],
    )


def _with_id_types(schema: Schema, tables: Iterable[Table], remembered: Dataset | None) -> Schema:
    user_types = [schema.user_type, *(table.needed_type(USER) for table in tables)]
    item_types = [schema.item_type, *(table.needed_type(ITEM) for table in tables)]
    if remembered:
        user_types.append(remembered.schema.user_type)
    return replace(
        schema, user_type=ids.widest_type(user_types), item_type=ids.widest_type(item_types)
    )


def _packed(
    rated: Table, people: Table | None, remembered: Dataset | None, schema: Schema
) -> Partitioned[tuple[Block, _Summary]]:
    sources = [_pieces(rated, _RATINGS, schema)]
    if people:
        sources.append(_pieces(people, _USERS, schema))
    if remembered and (schema.profile_names or remembered.sizes.users > remembered.sizes.raters):
        sources.append(
            remembered.blocks.map(_saved_users).pipe(
                partial(_keyed, _SAVED_USERS, blocks=schema.blocks)
            )
        )
    return _grouped(sources, schema)


def _grouped(
    sources: list[Partitioned[Piece]], schema: Schema
) -> Partitioned[tuple[Block, _Summary]]:
    tasks = task_count(sources[0].spark, schema.blocks)
    return Partitioned.grouped(sources, tasks, partial(_pack, schema))


def _pieces(table: Table, name: str, schema: Schema) -> Partitioned[Piece]:
    blocks = schema.blocks
    may_pass_limit = name == _RATINGS and table.size > limits.CATALOGUE

    def pieces(validated: Iterable[tuple[pa.Table, RowCounts]]) -> Iterator[Piece]:
        counts, titles, sketches = [], [], []

        def compacted(rows: pa.Table, of_rows: RowCounts) -> pa.Table:
            counts.append(of_rows)
            if may_pass_limit:
                sketches.append(item_sketch(rows))
            if TITLE in rows.column_names:
                titles.append(title_counts(rows))
                rows = rows.drop_columns(TITLE)
            return _compact(rows)

        yield from _keyed(name, starmap(compacted, validated), blocks)
        if titles:
            yield from ((key, (_TITLES, part)) for key, part in by_item(titles, blocks))
        yield (0, 0), (name, sum(counts, RowCounts()))
        yield (0, 0), (_ITEM_SKETCH, sum(sketches, DistinctSketch()))

    return table.rows().pipe(pieces)


def _keyed(name: str, tables: Iterable[pa.Table], blocks: int) -> Iterator[Piece]:
    return ((key, (name, part)) for key, part in in_pieces(tables, blocks))


def _compact(rows: pa.Table) -> pa.Table:
    """Fewer bytes to shuffle: integer ids in their narrowest type, and baskets as hashes."""
    for at, column in enumerate(rows.schema):
        if column.name in (USER, ITEM) and pa.types.is_integer(column.type):
            narrow = ids.TYPES[ids.narrowest_type(rows[at])]
            rows = rows.set_column(at, column.name, rows[at].cast(narrow))
    if BASKET not in rows.column_names:
        return rows
    keys = np.zeros(len(rows), np.uint64)
    keys[ids.flags(rows[BASKET].is_valid())] = ids.keys(rows[BASKET].drop_null())
    return rows.drop_columns(BASKET).append_column(BASKET, pa.array(keys))


def _saved_users(block: Block) -> pa.Table:
    had_ratings = pa.array(row_lengths(block.ratings) > 0)
    return block.table.drop_columns(KEY).append_column(_HAD_RATINGS, had_ratings)


def _pack(
    schema: Schema, number: int, pieces: Iterable[tuple[str, Any]]
) -> Iterator[tuple[Block, _Summary]]:
    parts = defaultdict(list)
    row_counts = {_RATINGS: RowCounts(), _USERS: RowCounts()}
    for name, piece in pieces:
        if isinstance(piece, RowCounts):
            row_counts[name] += piece
        else:
            parts[name].append(piece)
    # The first block refuses too many items at once. The exact count would take a whole pass.
    check_item_sketch(sum(parts.pop(_ITEM_SKETCH, []), DistinctSketch()))
    tables = {
        name: pa.concat_tables(some, promote_options="permissive") for name, some in parts.items()
    }
    rows, people = tables.get(_RATINGS), tables.get(_USERS)
    if _SAVED_USERS in tables:
        people = _still_there(tables[_SAVED_USERS], rows)
    if people is not None:
        people = people.set_column(
            people.column_names.index(USER), USER, ids.in_type(people[USER], schema.user_type)
        )
    block = pack(number, rows, people, schema)
    titles = most_frequent_titles(tables[_TITLES]) if _TITLES in tables else NO_TITLES
    statistics = InputStatistics.of(block, schema.implicit)
    yield block, _Summary(row_counts, _people_counts(block, people), statistics, titles)


def _still_there(saved: pa.Table, rows: pa.Table | None) -> pa.Table:
    """Someone whose ratings are gone has left; someone who never had any still gets a list."""
    kept = ~ids.flags(saved[_HAD_RATINGS])
    if rows is not None:
        kept |= ids.positions(saved[USER], rows[USER].unique()) >= 0
    return saved.filter(kept)


def _people_counts(block: Block, people: pa.Table | None) -> Counter[str]:
    if people is None:
        return Counter()
    listed = np.unique(ids.positions(people[USER], block.table[USER]))
    matched = np.count_nonzero(row_lengths(block.ratings)[listed])
    return Counter(listed=len(listed), matched=int(matched))


def read_items(table: Table | None, settings: InputSettings) -> tuple[Items, Table | None]:
    if table is None:
        return Items.none(), None
    check_items_table(table)
    table, rows = table.collect(limits.ITEM_ROWS)
    items = Items.of(rows, settings.items.separator, table.label)
    if not items.attribute_names and leaves_items_undescribed(table.account()):
        log.warning(
            "%s gave no item attributes. Name their columns in input.items.attributes", table.label
        )
    return items, table


def _check_values(
    rated: Table, statistics: InputStatistics, schema: Schema, settings: InputSettings
) -> None:
    if not statistics.sizes.ratings:
        raise InputError(
            f"{rated.label} has nothing to learn from: every row is a guest's, "
            "has a weight of 0, or is cancelled by a return"
        )
    if not schema.implicit and not settings.scale:
        refuse_strays(statistics, rated.label)


def _report(
    rated: Table, items: Table | None, people: Table | None, described: Items, summary: _Summary
) -> ValidationReport:
    statistics = summary.statistics
    merged = rated.count(RowStatus.USED) - statistics.sizes.ratings
    inputs = {rated.spec.name: rated.account(merged)}
    if items:
        matched = int((ids.positions(statistics.item_ids, described.ids) >= 0).sum())
        account = side_table_account(items, len(described.ids), matched, len(statistics.item_ids))
        inputs["items"] = account | {"sample_attributes": described.sample_attributes}
    if people:
        listed, matched = summary.people["listed"], summary.people["matched"]
        inputs["users"] = side_table_account(people, listed, matched, statistics.sizes.raters)
    return ValidationReport(tuple(table for table in (rated, items, people) if table), inputs)

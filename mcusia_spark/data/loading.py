"""From sources to a data set, in one pass that also makes every check."""

import operator
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import SparkSession

from mcusia_spark import limits
from mcusia_spark.columns import ITEM, RATING, TIME, USER
from mcusia_spark.config import InputSettings
from mcusia_spark.data.blocks import KEY, Block, block_count, by_block, pack
from mcusia_spark.data.dataset import Dataset, Schema, catalogue_of
from mcusia_spark.data.items import Items
from mcusia_spark.data.scale_detection import find_scale, refuse_strays
from mcusia_spark.data.statistics import InputStatistics
from mcusia_spark.data.validation_report import ValidationReport
from mcusia_spark.engine.partitioned import Partitioned, ShuffleKey
from mcusia_spark.engine.session import cores, together
from mcusia_spark.errors import InputError
from mcusia_spark.io import ids, specs
from mcusia_spark.io.sources import Source
from mcusia_spark.io.tables import Table
from mcusia_spark.io.validation import RowCounts, RowStatus
from mcusia_spark.linalg.sparse import row_lengths

Piece = tuple[str, pa.Table | RowCounts]
_BLOCKS_IN_A_TASK = 8
_REMEMBERED, _HAD_RATINGS = "remembered", "had ratings"


@dataclass(frozen=True)
class _Receipt:
    """What went into a block."""

    tallies: dict[str, RowCounts]
    people: Counter[str]
    statistics: InputStatistics

    def __add__(self, other: "_Receipt") -> "_Receipt":
        tallies = {name: tally + other.tallies[name] for name, tally in self.tallies.items()}
        return _Receipt(tallies, self.people + other.people, self.statistics + other.statistics)


def read_dataset(
    spark: SparkSession,
    ratings: Source,
    items: Source | None,
    users: Source | None,
    settings: InputSettings,
    remembered: Dataset | None = None,
    kind: specs.TableSpec = specs.RATINGS,
) -> tuple[Dataset, ValidationReport]:
    """Without a users table, users keep the attributes that they have in `remembered`."""

    def opened(source: Source | None, kind: specs.TableSpec) -> Table | None:
        return None if source is None else Table.open(spark, source, kind, settings)

    rated, item_table, people = together(
        partial(opened, ratings, kind),
        partial(opened, items, specs.ITEMS),
        partial(opened, users, specs.USERS),
    )
    count = block_count(max(rated.size, people.size if people else 0))
    sources, names = [_scattered(rated, "ratings", count)], []
    if people:
        sources.append(_scattered(people, "users", count))
        names = people.attribute_names
    elif remembered:
        sources.append(remembered.blocks.flat_map(partial(_remembered_people, count)))
        names = remembered.schema.profile_names

    combine = partial(_pack, names)
    packed = Partitioned.grouped(sources, task_count(spark, count), combine).persist()
    try:
        (described, item_table), receipt = together(
            partial(_read_items, item_table, settings),
            lambda: packed.map(operator.itemgetter(1)).reduce(operator.add),
        )
        rated = rated.checked(receipt.tallies["ratings"])
        people = people and people.checked(receipt.tallies["users"])
        statistics = receipt.statistics
        if not settings.scale:
            refuse_strays(statistics, rated.label)
        accounts = {
            kind.name: rated.account(rated.count(RowStatus.USED) - statistics.sizes.ratings)
        }
        if item_table:
            matched = int((ids.positions(statistics.item_ids, described.ids) >= 0).sum())
            sizes = (len(described.ids), matched, len(statistics.item_ids))
            accounts["items"] = _matching(item_table, "item", *sizes)
        if people:
            sizes = (receipt.people["listed"], receipt.people["matched"], statistics.sizes.raters)
            accounts["users"] = _matching(people, "user", *sizes)
        catalogue = catalogue_of(statistics, described)
    except InputError:
        packed.unpersist()
        raise

    tables = tuple(table for table in (rated, item_table, people) if table)
    user_types = [remembered.schema.user_type] if remembered and not people else []
    shape = Schema(
        count,
        ids.widest_type(
            [rated.given_type(USER), *(t.needed_type(USER) for t in tables), *user_types]
        ),
        ids.widest_type([rated.given_type(ITEM), *(t.needed_type(ITEM) for t in tables)]),
        names,
        implicit=not rated.has(RATING),
        timed=rated.has(TIME),
    )
    scale = find_scale(statistics, settings, shape.implicit)
    blocks = packed.map(operator.itemgetter(0))
    data = Dataset(blocks, shape, statistics.sizes, catalogue, scale, described)
    return data, ValidationReport(tables, accounts)


def task_count(spark: SparkSession, blocks: int) -> int:
    return min(blocks, max(cores(spark), blocks // _BLOCKS_IN_A_TASK))


def _read_items(table: Table | None, settings: InputSettings) -> tuple[Items, Table | None]:
    if table is None:
        return Items.none(), None
    table, rows = table.collect(limits.ITEM_ROWS)
    return Items.of(rows, settings.items.separator, table.label), table


def _scattered(table: Table, name: str, blocks: int) -> Partitioned[tuple[ShuffleKey, Piece]]:
    def pieces(cleaned: Iterable[tuple[pa.Table, RowCounts]]) -> Iterator[tuple[ShuffleKey, Piece]]:
        total = RowCounts()
        for rows, tally in cleaned:
            total += tally
            yield from ((address, (name, part)) for address, part in by_block(rows, blocks, 0))
        yield (0, 0), (name, total)

    return table.rows().pipe(pieces)


def _remembered_people(blocks: int, block: Block) -> Iterator[tuple[ShuffleKey, Piece]]:
    had_ratings = pa.array(row_lengths(block.ratings) > 0)
    people = block.table.drop_columns(KEY).append_column(_HAD_RATINGS, had_ratings)
    return ((address, (_REMEMBERED, part)) for address, part in by_block(people, blocks, 0))


def _pack(
    names: list[str], number: int, pieces: Iterable[Piece]
) -> Iterator[tuple[Block, _Receipt]]:
    parts, tallies = defaultdict(list), {"ratings": RowCounts(), "users": RowCounts()}
    for name, piece in pieces:
        if isinstance(piece, RowCounts):
            tallies[name] += piece
        else:
            parts[name].append(piece)
    tables = {name: pa.concat_tables(pieces) for name, pieces in parts.items()}
    ratings, people = tables.get("ratings"), tables.get("users")
    if (known := tables.get(_REMEMBERED)) is not None:
        # Someone whose ratings are gone has left; someone who never had any still gets a list.
        raters = ids.sorted_distinct(pa.array([]) if ratings is None else pc.unique(ratings[USER]))
        people = known.filter(pc.or_(pc.is_in(known[USER], raters), pc.invert(known[_HAD_RATINGS])))
    block = pack(number, ratings, people, names)
    listed = np.zeros(len(block.table), bool)
    if people is not None:
        listed[ids.positions(people[USER], ids.combine_chunks(block.table[USER]))] = True
    matched = listed & (row_lengths(block.ratings) > 0)
    counts = Counter(listed=int(listed.sum()), matched=int(matched.sum()))
    receipt = _Receipt(tallies, counts, InputStatistics.of(block))
    yield block, receipt


def _matching(table: Table, noun: str, listed: int, matched: int, rated: int) -> dict[str, Any]:
    if not matched:
        raise InputError(
            f"{table.label}: none of its {listed:,} {noun} ids is in the ratings. "
            "Ids are compared as text, so 007, 7 and 7.0 differ"
        )
    return table.account(merged=table.count(RowStatus.USED) - listed) | {
        "unmatched": listed - matched,
        "unmatched_share": round(1 - matched / listed, 4),
        "missing": rated - matched,
        "missing_share": round(1 - matched / rated, 4),
    }

"""Read the filters: which users get a list, and which items it may hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa

from mcusia_spark.columns import USER
from mcusia_spark.config import Config
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.requests import (
    CANDIDATES,
    EXCLUDED,
    SHOWN,
    Rows,
    around_users,
    rows_of,
    with_few_users,
)
from mcusia_spark.data.validation_report import ValidationReport
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.engine.progress import log
from mcusia_spark.engine.session import together
from mcusia_spark.errors import InputError
from mcusia_spark.io import specs
from mcusia_spark.io.sources import Source
from mcusia_spark.io.tables import Table
from mcusia_spark.linalg.sparse import Array
from mcusia_spark.recommend import filter_tables as tables
from mcusia_spark.recommend import rules
from mcusia_spark.recommend.filter_tables import Matched
from mcusia_spark.recommend.rules import Rules

FILTER_TABLES = (
    specs.FOR_USERS,
    specs.FOR_ITEMS,
    specs.ONLY_ITEMS,
    specs.EXCLUDE_ITEMS,
    specs.EXCLUDE_PAIRS,
    specs.CANDIDATES,
    specs.BOOST,
    specs.SHOWN,
)


@dataclass(frozen=True)
class Filters:
    for_users: Table | None = None
    """The table that names the users."""
    whom: Rows | None = None
    """The users to answer for. None: everyone."""
    few_users: pa.Array | None = None
    """Their ids, if they are few."""
    for_items: Array | None = None
    """For each item of the catalogue, whether to answer for it. None: for all."""
    pairs: dict[str, Rows] = field(default_factory=dict)
    """Any of the pairs that are `EXCLUDED`, `CANDIDATES` or were `SHOWN`."""
    allowed: Array | None = None
    """For each item of the catalogue, whether lists may hold it."""
    rules: Rules = field(default_factory=Rules)
    report: ValidationReport = field(default_factory=ValidationReport)
    objections: list[str] = field(default_factory=list)
    """Signs that a filter does not do what it was given for."""

    def needed(self, data: Dataset) -> Dataset:
        """The part of the data that holds the users to answer for."""
        return around_users(data, self.few_users)

    def __or__(self, other: "Filters") -> "Filters":
        """These filters of users, with the other's filters of items."""
        return replace(
            self,
            for_items=other.for_items,
            allowed=other.allowed,
            rules=replace(other.rules, matches=self.rules.matches),
            report=self.report + other.report,
            objections=self.objections + other.objections,
        )


def read_filters(
    data: Dataset, catalogue: Catalogue, config: Config, sources: Mapping[str, Source]
) -> Filters:
    """`sources` has tables under the names of `FILTER_TABLES`."""
    of_users, of_items = together(
        partial(user_filters, data, catalogue, config, sources),
        partial(item_filters, data, catalogue, config, sources),
    )
    return of_users | of_items


def item_filters(
    data: Dataset, catalogue: Catalogue, config: Config, sources: Mapping[str, Source]
) -> Filters:
    """Those that are the same for every list."""
    readers = {
        specs.FOR_ITEMS: tables.match_items,
        specs.ONLY_ITEMS: tables.match_items,
        specs.EXCLUDE_ITEMS: tables.match_items,
        specs.BOOST: tables.match_boosts,
    }

    def read(spec: specs.TableSpec) -> tuple[Matched | None, Array]:
        if spec.name not in sources:
            return None, np.full(len(catalogue), spec is not specs.EXCLUDE_ITEMS)
        table = Table.open(data.blocks.spark, sources[spec.name], spec, config.input)
        return readers[spec](catalogue, table)

    _require_known(sources.get(specs.FOR_ITEMS.name), catalogue)
    found = together(*(partial(read, spec) for spec in readers))
    (asked, wanted), (only, inside), (without, outside), (boost, factors) = found
    _require_a_match(asked)
    _require_a_match(only)
    item_rules = Rules(
        factors=np.where(factors > 0, factors, 1) if boost else None,
        categories=rules.read_categories(data, catalogue, config),
        columns=rules.read_columns(data, catalogue, config),
    )
    return Filters(
        for_items=wanted if asked else None,
        allowed=inside & ~outside & (factors > 0),
        rules=item_rules,
        report=_report(asked, only, without, boost),
        objections=_objections(without, boost),
    )


def user_filters(
    data: Dataset, catalogue: Catalogue, config: Config, sources: Mapping[str, Source]
) -> Filters:
    def opened(spec: specs.TableSpec) -> Table | None:
        source = sources.get(spec.name)
        return None if source is None else Table.open(data.blocks.spark, source, spec, config.input)

    def by_items(table: Table | None) -> Matched | None:
        return tables.match_items_of_pairs(catalogue, table) if table else None

    matches = rules.read_matches(data, catalogue, config)
    named, to_exclude, candidates, shown = together(
        partial(opened, specs.FOR_USERS),
        partial(opened, specs.EXCLUDE_PAIRS),
        lambda: by_items(opened(specs.CANDIDATES)),
        lambda: by_items(opened(specs.SHOWN)),
    )
    _require_a_match(candidates)
    naming = named or (candidates and candidates.table)
    chosen = _chosen_users(naming) if naming else Filters()
    wanted = excluded = None
    if named and chosen.for_users and chosen.whom:
        wanted = tables.match_users(chosen.needed(data), chosen.for_users, chosen.whom)
    if to_exclude:
        to_exclude, user_ids = with_few_users(to_exclude)
        excluded = tables.match_pairs(
            around_users(data, user_ids), catalogue, to_exclude, chosen.for_users
        )
    pairs = {EXCLUDED: excluded, CANDIDATES: candidates, SHOWN: shown}
    # A few users may well have no value that an item has.
    unmatched = rules.match_objections(data, matches) if chosen.few_users is None else []
    return replace(
        chosen,
        pairs={name: rows_of(each.table) for name, each in pairs.items() if each},
        rules=Rules(matches=matches),
        report=_report(wanted, excluded, candidates, shown),
        objections=_objections(excluded, shown) + unmatched,
    )


def _chosen_users(table: Table) -> Filters:
    table, user_ids = with_few_users(table)
    if user_ids is None:
        return Filters(table, rows_of(table).map(lambda rows: rows.select([USER])))
    whom = Partitioned.of(table.opened.frame.sparkSession, [pa.table({USER: user_ids})], 1)
    return Filters(table, whom, user_ids)


def _require_known(source: Source | None, catalogue: Catalogue) -> None:
    """Ids that are spelt out must all be in the catalogue."""
    if isinstance(source, list | tuple):
        places = catalogue.find(pa.array(map(str, source), pa.string()))
        if (places < 0).any():
            raise InputError(f"item {source[int(places.argmin())]!r} is not in the catalogue")


def _require_a_match(found: Matched | None) -> None:
    if found and not found.matched:
        raise InputError(f"{found.table.label}: none of its item ids is in the catalogue")


def _report(*found: Matched | None) -> ValidationReport:
    given = list(filter(None, found))
    for each in given:
        if unknown := each.listed - each.matched:
            log.warning("%s: %d of its %d ids are unknown", each.table.label, unknown, each.listed)
    return sum((each.report for each in given), ValidationReport())


def _objections(*found: Matched | None) -> list[str]:
    return [text for each in found if each for text in each.objections]

"""The saved fields of the data that a model was fitted on, and the files of its blocks.

users-<block>.parquet   a row for each user: attributes, and lists of items and of values
events-<block>.parquet  where the input had details or guests: a row for each event, in order
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession

from mcusia_spark.artifacts.arrays import Fields
from mcusia_spark.artifacts.block_files import Tables, read_block_files, write_block_files
from mcusia_spark.columns import ATTRIBUTE_MARK, USER
from mcusia_spark.data.blocks import Block, StoredBlocks
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.content import Content
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.events import Events
from mcusia_spark.data.item_columns import ItemColumn, ItemColumns
from mcusia_spark.data.items import Items
from mcusia_spark.data.loading import regrouped
from mcusia_spark.data.scale import Scale
from mcusia_spark.data.schema import Schema
from mcusia_spark.data.statistics import Sizes
from mcusia_spark.data.timeline import Timeline
from mcusia_spark.data.users import KEY
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.io import ids
from mcusia_spark.io.storage import Location
from mcusia_spark.linalg.sparse import from_rows

_ITEMS = "items"
_RATINGS = "ratings"
_OWNER = "user_row"
"""An event's user, as a row of the block's users file. A guest is the row after the last."""


def dataset_fields(data: Dataset, attributes: Sequence[str]) -> Fields:
    """`attributes` are the users' columns that are saved."""
    catalogue, scale, schema, sizes = data.catalogue, data.scale, data.schema, data.sizes
    timeline = data.timeline
    return {
        "catalogue": {
            "ids": catalogue.ids,
            "titles": catalogue.titles,
            "counts": catalogue.counts,
            "sums": catalogue.sums,
            "attributes": catalogue.attributes,
            "attribute_names": catalogue.attribute_names,
        },
        "content": _content_fields(data.items.content),
        "scale": {
            "low": scale.low,
            "high": scale.high,
            "liked": scale.liked,
            "saturation": scale.saturation,
            "mean": scale.mean,
            "spread": scale.spread,
        },
        "blocks": schema.blocks,
        "blocked_by_spelling": False,
        "user_type": schema.user_type,
        "item_type": schema.item_type,
        "user_attributes": list(attributes),
        "implicit": schema.implicit,
        "event_details": schema.details,
        "sizes": {
            "users": sizes.users,
            "raters": sizes.raters,
            "ratings": sizes.ratings,
            "events": sizes.events,
            "positive_events": sizes.positive_events,
            "guest_events": sizes.guest_events,
        },
        "timeline": timeline and {"now": timeline.now, "quantiles": timeline.quantiles},
        "fingerprint": data.fingerprint,
        "item_columns": [
            {"name": name, "item_ids": column.item_ids, "cells": column.cells}
            for name, column in data.item_columns.by_name.items()
        ],
    }


def migrate_dataset(index: Fields) -> Fields:
    """From the whole index of format 1, which kept no events."""
    shape, scale, sizes = index["shape"], index["scale"], index["sizes"]
    counted = dict.fromkeys(("events", "positive_events"), sizes["ratings"])
    return {
        "catalogue": index["catalogue"],
        "content": _content_fields(Content.none()),
        "scale": scale | {"saturation": scale["adored"]},
        "blocks": shape["blocks"],
        # Format 1 hashed `2.0` and `2` to different blocks.
        "blocked_by_spelling": shape["user_type"] == "string" and shape["blocks"] > 1,
        "user_type": shape["user_type"],
        "item_type": shape["item_type"],
        "user_attributes": shape["profile_names"],
        "implicit": shape["implicit"],
        "event_details": [],
        "sizes": sizes | counted | {"guest_events": 0},
        "timeline": None,
        "fingerprint": None,
        "item_columns": [],
    }


def dataset_from(
    spark: SparkSession, saved: Fields, folder: Location, files: Sequence[str]
) -> Dataset:
    """`files` names all files of the saved model."""
    items, scale, sizes, times = (saved[k] for k in ("catalogue", "scale", "sizes", "timeline"))
    schema = Schema(
        blocks=saved["blocks"],
        user_type=saved["user_type"],
        item_type=saved["item_type"],
        profile_names=saved["user_attributes"],
        implicit=saved["implicit"],
        details=saved["event_details"],
    )
    blocks = _read_blocks(spark, folder, set(files), schema, items["ids"])
    return Dataset(
        blocks=regrouped(blocks, schema) if saved["blocked_by_spelling"] else blocks,
        schema=schema,
        sizes=Sizes(
            users=sizes["users"],
            raters=sizes["raters"],
            ratings=sizes["ratings"],
            events=sizes["events"],
            positive_events=sizes["positive_events"],
            guest_events=sizes["guest_events"],
        ),
        catalogue=Catalogue(
            ids=items["ids"],
            titles=items["titles"],
            counts=items["counts"],
            sums=items["sums"],
            attributes=items["attributes"],
            attribute_names=items["attribute_names"],
        ),
        scale=Scale(
            low=scale["low"],
            high=scale["high"],
            liked=scale["liked"],
            saturation=scale["saturation"],
            mean=scale["mean"],
            spread=scale["spread"],
            implicit=saved["implicit"],
        ),
        timeline=times and Timeline(now=times["now"], quantiles=times["quantiles"]),
        fingerprint=saved["fingerprint"],
        items=replace(Items.none(), content=_content_from(saved["content"])),
        item_columns=ItemColumns(
            {
                own["name"]: ItemColumn(own["item_ids"], own["cells"])
                for own in saved["item_columns"]
            }
        ),
    )


def write_blocks(data: Dataset, folder: Location, attributes: Sequence[str]) -> dict[str, int]:
    """Write the users with only these attributes. Returns each file's name and size in bytes."""
    index = data.catalogue.index
    columns = [USER, KEY, *(ATTRIBUTE_MARK + name for name in attributes)]

    def tables_of(block: Block) -> Tables:
        users = block.users(index)
        table, ratings = users.table.select(columns), users.ratings
        for name, values in ((_ITEMS, ratings.indices), (_RATINGS, ratings.data)):
            table = table.append_column(name, pa.ListArray.from_arrays(ratings.indptr, values))
        tables = {_users_file(block.number): table}
        parts = [
            events.table.append_column(_OWNER, pa.array(events.owners + np.int32(first_row)))
            for events, first_row in ((users.events, 0), (block.guest_events(index), len(users)))
            if events is not None
        ]
        if parts:
            tables[_events_file(block.number)] = pa.concat_tables(parts)
        return tables

    return write_block_files(data.blocks.map(tables_of), folder)


def _content_fields(content: Content) -> Fields:
    return {
        "ids": content.ids,
        "words": content.words,
        "number_names": list(content.numbers),
        "numbers": list(content.numbers.values()),
        "embeddings": content.embeddings,
        "embedding_length": content.embedding_length,
    }


def _content_from(saved: Fields) -> Content:
    return Content(
        ids=saved["ids"],
        words=saved["words"],
        numbers=dict(zip(saved["number_names"], saved["numbers"], strict=True)),
        embeddings=saved["embeddings"],
        embedding_length=saved["embedding_length"],
    )


def _read_blocks(
    spark: SparkSession, folder: Location, files: set[str], schema: Schema, item_ids: pa.Array
) -> Partitioned[Block]:
    def block_of(numbered: tuple[int, Tables]) -> Block:
        number, tables = numbered
        table = tables[_users_file(number)]
        items = ids.combine_chunks(table[_ITEMS])
        values = np.array(ids.combine_chunks(table[_RATINGS]).flatten())
        lengths = np.array(items.value_lengths())
        ratings = from_rows(values, np.array(items.flatten()), lengths, len(item_ids))
        block = Block(number, table.drop_columns([_ITEMS, _RATINGS]), ratings, item_ids)
        if _events_file(number) not in tables:
            return block
        rows = tables[_events_file(number)]
        starts = np.searchsorted(np.asarray(rows[_OWNER]), np.arange(len(table) + 1))
        rows = rows.drop_columns(_OWNER)
        guests = rows.slice(starts[-1])
        return replace(
            block,
            events=Events(starts, rows.slice(0, starts[-1])) if schema.details else None,
            guests=Events(np.array([0, len(guests)]), guests) if len(guests) else None,
        )

    def read(numbers: Collection[int]) -> Partitioned[Block]:
        return read_block_files(spark, folder, files, numbers).map(block_of)

    every = read(range(schema.blocks))
    return StoredBlocks(every.frame, every.values_of, every.partitions, only=read)


def _users_file(block: int) -> str:
    return f"users-{block:05}.parquet"


def _events_file(block: int) -> str:
    return f"events-{block:05}.parquet"

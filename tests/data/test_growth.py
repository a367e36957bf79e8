"""What is shuffled, hashed or shipped grows no faster than the data."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark import cloudpickle

from mcusia_spark import InputError, fit, limits
from mcusia_spark.data import loading
from mcusia_spark.data.blocks import in_pieces
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.io import ids
from mcusia_spark.linalg.hashing import mix
from mcusia_spark.linalg.sketch import DistinctSketch
from tests.helpers import as_pandas, shop_log


def test_more_blocks_make_no_more_pieces_of_the_same_rows():
    tables = [pa.table({"user_id": part}) for part in np.split(np.arange(1 << 20), 128)]
    for blocks in (4, 64):
        pieces = [piece for _, piece in in_pieces(tables, blocks)]
        assert (len(pieces), sum(map(len, pieces))) == (128, 1 << 20)


def test_an_index_finds_few_ids_and_many():
    index = ids.Index(pa.array(["7.0", "b", " c", "7", *map(str, range(100, 120))]))
    assert index.positions(pa.array(["c", "7", "07", "119"])).tolist() == [2, 0, -1, 23]
    assert index.positions(pa.array(range(121, 101, -1))).tolist() == [-1, -1, *range(23, 5, -1)]
    assert index.positions(index.ids[:2]).tolist() == [0, 1]


def test_sketches_of_overlapping_values_count_them_once():
    parts = [DistinctSketch.of(mix(np.arange(start, start + 60_000))) for start in (0, 40_000)]
    assert (parts[0] + parts[1]).estimate == pytest.approx(100_000, rel=0.05)
    assert DistinctSketch.of(mix(np.arange(9) // 3)).estimate == 3


def test_too_many_items_are_refused_by_the_first_block():
    sketch = DistinctSketch.of(mix(np.arange(int(1.2 * limits.CATALOGUE))))
    with pytest.raises(InputError, match="over 5,000,000 items"):
        next(loading._pack(None, 0, [(loading._ITEM_SKETCH, sketch)]))


def test_titles_travel_only_for_reasons(spark, monkeypatch, tmp_path):
    items = pd.DataFrame({"item_id": range(80), "title": [f"Teapot no. {n}" for n in range(80)]})
    model = fit(shop_log(users=60), items)
    shipped, to_frame = [], Partitioned.to_frame

    def watched(self, schema):
        shipped.append(cloudpickle.dumps(self.values_of))
        return to_frame(self, schema)

    monkeypatch.setattr(Partitioned, "to_frame", watched)
    model.publish(tmp_path)
    assert shipped and not any(b"Teapot" in closure for closure in shipped)
    assert "Teapot" in next(tmp_path.rglob("overview.json")).read_text()
    assert as_pandas(model.recommend(reasons=True)).reason.str.contains("Teapot").any()

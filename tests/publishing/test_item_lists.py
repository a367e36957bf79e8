import pandas as pd
import pyarrow as pa
import pytest

from mcusia_spark import current_lists, rollback, run
from mcusia_spark.config import load_config
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.errors import GateError, InputError
from mcusia_spark.publishing import run as running
from mcusia_spark.publishing.inputs import Sources
from mcusia_spark.publishing.item_lists import ItemLists, ItemRows
from mcusia_spark.publishing.store import Store
from tests.helpers import ratings

RATINGS = ratings("u,a,5; u,b,1; v,a,4")
CONFIG = {"model.name": "popular", "output.formats": "per-user"}


def test_lists_for_items_are_gated_retried_and_rolled_back(spark, tmp_path):
    def publish(items, score=1.0, run_id=None, **arguments):
        rows = [(item, user, rank, score) for item in items for rank, user in enumerate("uv", 1)]
        table = pa.Table.from_pandas(pd.DataFrame(rows, columns=["item", "user", "rank", "score"]))
        parts = Partitioned.of(spark, [table], 1)
        job = running.Job(
            Sources(RATINGS),
            load_config(CONFIG),
            Store.at(tmp_path),
            run_id,
            makes_lists=False,
            item_lists=ItemLists("audiences", lambda *_: ItemRows(parts, table.schema), arguments),
        )
        return running.run(spark, job).as_json()

    first = publish("abcde", run_id="first", together=True)
    assert (first["item_lists"]["items_served"], first["item_lists"]["rows"]) == (5, 10)
    as_arrays = pd.read_parquet(first["audiences_per_user"])
    assert as_arrays.set_index("item").user.map("".join).to_dict() == dict.fromkeys("abcde", "uv")
    with pytest.raises(InputError, match="together differs"):
        publish("abcde", run_id="first")
    with pytest.raises(GateError, match=r"(?s)not finite.*items with a list fell from 5 .* to 1"):
        publish("a", float("nan"))
    with pytest.raises(GateError, match="the folder holds audiences"):
        run(RATINGS, config=CONFIG, output=tmp_path)
    publish("abcdef")
    assert current_lists(tmp_path).count() == 12
    rollback(tmp_path)
    assert current_lists(tmp_path).count() == 10

import numpy as np
import pandas as pd

from mcusia_spark import fit
from mcusia_spark.publishing.statistics import OutputStatistics
from mcusia_spark.recommend.filters import Filters
from tests.helpers import ratings


def test_there_is_room_for_any_number_of_clusters(spark):
    """`mcusia` takes a cluster for each 2,000 users, so 50 million users reach 25,000."""
    items = pd.DataFrame({"item_id": list("abc"), "genres": list("xyz")})
    fitted = fit(ratings("u,a,5; v,b,5"), items, config={"model.name": "popular"})._fitted
    (lists,) = fitted.lists(fitted.training, Filters(), fitted.config.lists).collect()
    vars(lists)["clusters"] = np.array([3, 25_000])
    catalogue = fitted.context.catalogue
    total = OutputStatistics.zero(catalogue) + OutputStatistics.of(lists, lists.table(False), 10, 2)
    assert total.overview(catalogue)["clusters"] == [
        {"cluster": 3, "users": 1, "favourites": ["x"]},
        {"cluster": 25_000, "users": 1, "favourites": ["y"]},
    ]

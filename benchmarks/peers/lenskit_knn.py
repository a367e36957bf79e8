"""Top-10 lists from LensKit's user k-NN: python lenskit_knn.py RATINGS OUTPUT"""

import sys

import pandas as pd
from lenskit.batch import recommend
from lenskit.data import from_interactions_df
from lenskit.knn import UserKNNScorer
from lenskit.pipeline import topn_pipeline

if __name__ == "__main__":
    source, output = sys.argv[1:]
    data = from_interactions_df(pd.read_parquet(source))
    pipeline = topn_pipeline(UserKNNScorer(max_nbrs=40))
    pipeline.train(data)
    recommend(pipeline, list(data.users.ids()), 10, n_jobs=2).to_df().to_parquet(output)

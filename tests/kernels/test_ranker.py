"""The default model's two stages, without Spark."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from pytest import approx
from scipy.special import log_softmax

from mcusia_spark.data.scale import Scale
from mcusia_spark.linalg.adam import Adam
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.sparse import column_counts, column_sums, keep_entries
from mcusia_spark.models.plus.candidates import candidate_batches, given_features
from mcusia_spark.models.plus.config import Hyperparameters
from mcusia_spark.models.plus.item_index import ItemIndex
from mcusia_spark.models.plus.item_statistics import ItemTotals
from mcusia_spark.models.plus.parameters import fit_parameters
from mcusia_spark.models.plus.ranker import Ranker, fit_ranker, loss_gradient
from mcusia_spark.models.plus.ranker_examples import cross_validated_examples

VIEWS = ("neighbours", "closeness", "who-rated", "attributes", "support")


def test_adam_follows_the_published_update():
    weights = np.array([1.0, 1.0])
    optimiser = Adam(weights, learning_rate=0.1, beta1=0.5, beta2=0.75)
    optimiser.step(np.array([2.0, -0.01]))
    assert weights == approx([0.9, 1.1], abs=1e-5)
    optimiser.step(np.array([4.0, -0.01]))
    # The moments are 2.5 and 4.75, and their corrections 0.75 and 0.4375.
    assert weights == approx([0.9 - 0.1 * (2.5 / 0.75) / (4.75 / 0.4375) ** 0.5, 1.2], abs=1e-5)


def test_the_gradient_agrees_with_finite_differences():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(3, 6, 4)).astype("f4").astype(float)
    present = np.arange(6) < np.array([[6], [4], [5]])
    labels = rng.random((3, 6)) * present
    weights = rng.normal(0, 0.3, 5 * 32 + 5 + 32)

    def loss(weights):
        scores = Ranker(np.zeros(4), np.ones(4), weights).scores(features)
        logs = log_softmax(np.where(present, scores, -np.inf), axis=1)
        return -(labels[present] * logs[present]).sum() / 3

    steps = 1e-6 * np.eye(len(weights))
    expected = [(loss(weights + step) - loss(weights - step)) / 2e-6 for step in steps]
    inputs = np.dstack([features, np.ones((3, 6))])
    offsets = np.where(present, features[..., 0], -np.inf)
    assert loss_gradient(weights, inputs, offsets, labels) == approx(expected, abs=1e-6)


def generated_ratings(users=600, items=300):
    """What users rate follows their interests. What they like also follows an item's quality."""
    rng = np.random.default_rng(0)
    interest = rng.normal(size=(users, 4)) @ rng.normal(size=(4, items))
    rated = interest + rng.gumbel(size=interest.shape) > 3.5
    stars = (3 + rng.normal(size=items) + rng.normal(0, 0.5, interest.shape)).round().clip(1, 5)
    return sp.csr_array((stars * rated).astype("f4"))


def first_stage(ratings, attributes, rated_items):
    scale = Scale(1, 5, 4, 5, float(ratings.data.mean()), float(ratings.data.std()))
    hyper = Hyperparameters(VIEWS, 16, 1.0, 0.25, 0, scale, attributes, rated_items)
    totals = ItemTotals.of(column_counts(ratings), column_sums(ratings, ratings.data), 4_096)
    return ItemIndex(fit_parameters(ratings, totals, hyper), hyper), totals


def test_with_a_long_tail_links_are_counted_in_both_directions():
    ratings = generated_ratings()
    index, _ = first_stage(ratings, sp.csr_array((300, 0), dtype="f4"), 300)
    index = replace(index, parameters=replace(index.parameters, long_tail=True))
    items = np.random.default_rng(0).integers(20, size=(600, 9))
    features = given_features(index, index.histories(ratings), items)
    rated, linked = (ratings.toarray() > 0) * 1, (index.parameters.neighbours.toarray() != 0) * 1
    for place, counts in ((-4, rated @ linked), (-3, rated @ linked.T)):
        expected = np.take_along_axis(counts, items, 1)
        np.testing.assert_allclose(np.expm1(features[..., place]), expected, atol=1e-3)


def test_the_ranker_beats_the_first_stage_on_held_out_ratings():
    ratings = generated_ratings()
    held_out = np.random.default_rng(1).random(ratings.nnz) < 0.2
    train = keep_entries(ratings, ~held_out)
    liked = keep_entries(ratings, held_out).toarray() >= 4
    index, totals = first_stage(train, sp.csr_array((300, 0), dtype="f4"), 300)
    ranker = fit_ranker(cross_validated_examples(train, totals, index.hyper), seed=0)

    def dcg(score):
        total = 0
        eligible = Eligible(np.ones(300, bool), train)
        for batch in candidate_batches(
            index, index.histories(train), eligible.blocked, eligible.allowed[None], 10
        ):
            best = np.take_along_axis(batch.items, np.argsort(-score(batch.features))[:, :10], 1)
            hits = np.take_along_axis(liked[batch.rows], best, 1)
            total += (hits / np.log2(np.arange(2, 12))).sum()
        return total

    assert dcg(ranker.scores) > 1.05 * dcg(lambda features: features[..., 0])

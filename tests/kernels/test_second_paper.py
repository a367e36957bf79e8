from math import sqrt

import numpy as np
from pytest import approx

from mcusia_spark.kernels.similarity import Others, cosine, euclidean_similarity
from mcusia_spark.models.smcug import groups, neighbours
from mcusia_spark.models.smcug.group_popularity import group_favourites
from mcusia_spark.models.smcug.groups import Groups, Records
from tests.helpers import matrix

_ = None


def test_tree_distance_is_the_height_of_the_common_ancestor():
    paths = [("work", "tech"), ("work", "tech"), ("work", "art"), ()]
    assert groups.tree_distances(paths)[0, 1:] == approx([1 / 3, 2 / 3, 1])


def test_categorical_distance_is_half_tree_and_half_association():
    ages = np.array([[0.0], [0.2], [0.7], [np.nan]])
    found = groups.category_distances(np.array([0, 0, 1, 2]), ages, np.ones((3, 3)))
    assert found[0] == approx([0, (1 + 0.6) / 2, 1])


def test_record_distance_uses_the_attributes_that_both_have():
    centre = Records(np.array([[0.5]]), np.array([[0]]))
    people = Records(
        np.array([[0.25], [np.nan], [0.25], [np.nan]]), np.array([[1], [1], [-1], [-1]])
    )
    found = Groups(centre, [np.array([[0, 0.8], [0.8, 0]])], 0.4)
    assert found.distances(people)[:, 0] == approx([0.4 * 0.8 + 0.6 * 0.25, 0.8, 0.25, 1])
    assert found.assign(people).tolist() == [0, 0, 0, 1]


def test_centres_hold_means_and_the_nearest_category():
    people = Records(
        np.array([[0.0], [0.1], [0.2], [0.9], [1.0]]), np.array([[0], [0], [1], [2], [2]])
    )
    centres = groups.fit_groups(people, [1 - np.eye(3)], 0.1, count=2, rounds=20, seed=0).centres
    order = centres.numbers[:, 0].argsort()
    assert centres.numbers[order, 0] == approx([0.1, 0.95])
    assert centres.codes[order, 0].tolist() == [0, 2]


def test_the_baselines_similarities():
    mine, others = matrix([[4, 3, _]]), Others(matrix([[1, 5, 2], [_, _, 5]]))
    assert cosine(mine, others)[0] == approx([19 / (5 * sqrt(26)), 0])
    assert euclidean_similarity(mine, others)[0] == approx([1 / (1 + sqrt(13)), 0])
    assert euclidean_similarity(mine, others, np.array([0.25, 1, 1]))[0] == approx(
        [1 / (1 + 2.5), 0]
    )


def test_deviations_come_from_the_n_most_similar_positive_raters():
    similarities = np.array([[0.2, 0.6, -1.0], [0, -0.5, 0]])
    found = neighbours.mean_deviations(similarities, np.array([1.0, -1.0, 9.0]), [1, 2, 40])
    assert found[0] == approx([-1, -0.5, -0.5])
    assert np.isnan(found[1]).all()


def test_a_small_group_with_a_clear_favourite_keeps_it():
    confidence = matrix([[1, _]] * 3 + [[_, 1]] * 20)
    found = group_favourites(confidence, np.array([0] * 3 + [1] * 20), 1 - np.eye(2))
    assert found.argmax(axis=1).tolist() == [0, 1]

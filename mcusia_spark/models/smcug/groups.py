"""The second paper's distance between user records, and its k-means into intrinsic groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mcusia_spark.data.user_records import MISSING, Records
from mcusia_spark.linalg.kmeans import k_means
from mcusia_spark.linalg.sparse import Array, divide, row_chunks

# Distances, and sums of them, that agree to this many places are tied.
_DISTANCE_DECIMALS = 12
_SUM_DECIMALS = 9


def tree_distances(paths: Sequence[tuple[str, ...]]) -> Array:
    """The height of two values' lowest common ancestor, over the tree's height.

    A value's path names its ancestors below the root; it is empty in a flat tree.
    """
    heights: dict[tuple[str, ...], int] = {}
    for path in paths:
        for depth in range(len(path) + 1):
            heights[path[:depth]] = max(heights.get(path[:depth], 0), len(path) + 1 - depth)
    distances = np.ones((len(paths), len(paths)))
    for node in sorted(heights, key=len):
        below = [path[: len(node)] == node for path in paths]
        distances[np.ix_(below, below)] = heights[node] / heights[()]
    return distances


def category_distances(codes: Array, numbers: Array, tree: Array) -> Array:
    """0 between equal values, else the mean of their tree and association distances."""
    means = _means_by(codes, numbers, len(tree))
    association = _numeric_distances(means, means)
    distances = np.where(np.isnan(association), tree, (tree + association) / 2)
    np.fill_diagonal(distances, 0)
    return distances


@dataclass(frozen=True)
class Groups:
    centres: Records
    tables: list[Array]
    """For each categorical attribute, the distances between its values."""
    categorical_weight: float

    def distances(self, records: Records) -> Array:
        """D from each record to each centre, over the attributes that both have; 1 if none."""
        mine = records.codes
        theirs = self.centres.codes
        total, count = np.zeros((2, len(records), len(self.centres)))
        for column, table in enumerate(self.tables):
            both = (mine[:, column, None] != MISSING) & (theirs[:, column] != MISSING)
            total += both * table[np.ix_(mine[:, column], theirs[:, column])]
            count += both
        categorical = divide(total, count, np.nan)
        numeric = _numeric_distances(records.numbers, self.centres.numbers)
        mixed = self.categorical_weight * categorical + (1 - self.categorical_weight) * numeric
        either = np.nan_to_num(np.fmax(categorical, numeric), nan=1)
        return np.where(np.isnan(mixed), either, mixed)

    def assign(self, records: Records) -> Array:
        """Each record's nearest group. Records without attributes form one more, the last."""
        nearest = np.zeros(len(records), np.int32)
        for rows in row_chunks(len(records), len(self.centres)):
            distances = self.distances(records.take(rows))
            nearest[rows] = distances.round(_DISTANCE_DECIMALS).argmin(axis=1)
        return np.where(records.described, nearest, len(self.centres))

    def affinities(self) -> Array:
        """1 − D between groups. The group without attributes is at the mean distance from all."""
        between = self.distances(self.centres)
        return 1 - np.pad(between, (0, 1), constant_values=between.mean())


def fit_groups(
    records: Records, tables: list[Array], weight: float, count: int, rounds: int, seed: int
) -> Groups:
    """k-means from distinct records picked at random."""
    records = records.take(records.described)
    cells = np.hstack([np.nan_to_num(records.numbers, nan=-1), records.codes])
    shuffled = np.random.default_rng(seed).permutation(len(records))
    distinct = np.sort(np.unique(cells[shuffled], axis=0, return_index=True)[1])
    return k_means(
        Groups(records.take(shuffled[distinct[:count]]), tables, weight),
        assign=lambda groups: groups.assign(records),
        update=lambda labels, old: replace(old, centres=_moved_centres(records, labels, old)),
        rounds=rounds,
    )


def _moved_centres(records: Records, labels: Array, groups: Groups) -> Records:
    """Means of the numbers, and for a category the value nearest to the members."""
    count = len(groups.centres)
    numbers = _means_by(labels, records.numbers, count)
    codes = groups.centres.codes.copy()
    for column, table in enumerate(groups.tables):
        has = records.codes[:, column] != MISSING
        holders = np.zeros((count, len(table)))
        np.add.at(holders, (labels[has], records.codes[has, column]), 1)
        held = holders.any(axis=1)
        codes[held, column] = (holders[held] @ table).round(_SUM_DECIMALS).argmin(axis=1)
    return Records(np.where(np.isnan(numbers), groups.centres.numbers, numbers), codes)


def _means_by(labels: Array, numbers: Array, count: int) -> Array:
    means = np.empty((count, numbers.shape[1]))
    for column, values in enumerate(numbers.T):
        has = ~np.isnan(values) & (labels != MISSING)
        sums = np.bincount(labels[has], values[has], count)
        means[:, column] = divide(sums, np.bincount(labels[has], minlength=count), np.nan)
    return means


def _numeric_distances(left: Array, right: Array) -> Array:
    total, count = np.zeros((2, len(left), len(right)))
    for mine, theirs in zip(left.T, right.T, strict=True):
        gaps = np.abs(mine[:, None] - theirs)
        count += ~np.isnan(gaps)
        total += np.nan_to_num(gaps)
    return divide(total, count, np.nan)

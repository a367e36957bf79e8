"""The second paper's groups of users with like attributes, and what each group likes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from mcusia_spark.config import Config
from mcusia_spark.config.models import GroupSettings
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.profiles import Profiles
from mcusia_spark.data.sampling import on_sample, sample_share
from mcusia_spark.data.user_records import Records
from mcusia_spark.data.users import Users
from mcusia_spark.engine.progress import log
from mcusia_spark.linalg.sparse import Array, divide, first_columns, with_values
from mcusia_spark.models.smcug.group_popularity import group_favourites
from mcusia_spark.models.smcug.groups import Groups, category_distances, fit_groups, tree_distances

T = TypeVar("T")

# What one task groups in about a second. Users without ratings are sampled apart, as many again.
_SAMPLE_RATINGS = 1_500_000
_SAMPLE_USERS = 20_000
# Beyond the most-rated items, a group's sample has too few ratings to tell it from the others.
_FAVOURITES_AMONG = 2_000
# Keeps the weights of an average from all being zero.
_EPSILON = 1e-9


@dataclass(frozen=True)
class Demographics:
    profiles: Profiles
    groups: Groups
    sizes: Array
    """About how many users with ratings each group has."""
    favourites: Array
    """Groups × the most-rated items: the mean confidence weight among the group's members."""

    @staticmethod
    def fit(data: Dataset, config: Config) -> "Demographics | None":
        """None if users have no attributes that could group them."""
        if not data.schema.profile_names:
            return None
        scale = data.scale
        items = min(_FAVOURITES_AMONG, data.catalogue.rated)

        def group(
            sample: Users, profiles: Profiles, share: float
        ) -> tuple[Profiles, Demographics | None]:
            if not profiles:
                return profiles, None
            records = profiles.records(sample.table)
            groups = _fit_groups(profiles, records, config.model, config.seed)
            labels = groups.assign(records)
            distances = 1 - groups.affinities()
            ratings = first_columns(sample.ratings, items)
            confidence = with_values(ratings, scale.confidence(ratings.data))
            sizes = np.bincount(labels, sample.counts > 0, len(distances)) / share
            favourites = group_favourites(confidence, labels, distances)
            return profiles, Demographics(profiles, groups, sizes, favourites)

        profiles, demographics = _on_profiled_sample(data, config, group)
        for name in profiles.left_out:
            log.warning("users: %r is left out: it is an id, free text or empty", name)
        for name, count in profiles.unreadable.items():
            if count:
                log.warning("users: cells of %r that are no numbers count as missing", name)
        return demographics

    def assign(self, users: Users) -> Array:
        return self.groups.assign(self.profiles.records(users.table))

    @property
    def undescribed(self) -> int:
        """The group of users without attributes."""
        return len(self.groups.centres)

    def lift(self) -> Array:
        """`favourites`, over their average for all users."""
        overall = np.average(self.favourites, axis=0, weights=self.sizes + _EPSILON)
        return divide(self.favourites, overall, 1).astype(np.float32)


def learn_profiles(data: Dataset, config: Config) -> Profiles:
    """How `Demographics.fit` would read the users' attributes."""
    return _on_profiled_sample(data, config, lambda _sample, profiles, _share: profiles)


def _on_profiled_sample(
    data: Dataset, config: Config, work: Callable[[Users, Profiles, float], T]
) -> T:
    """Give one task a sample of users, how to read their attributes, and the sample's share."""
    names = data.schema.profile_names
    share = sample_share(data, _SAMPLE_RATINGS, _SAMPLE_USERS)

    def profiled(_: int, sample: Users) -> T:
        return work(sample, Profiles.learn(sample.table, names, config.input.users), share)

    return on_sample(data, share, config.seed, 1, profiled, cold=_SAMPLE_USERS)[0]


def _fit_groups(profiles: Profiles, records: Records, settings: GroupSettings, seed: int) -> Groups:
    tables = []
    for codes, name in zip(records.codes.T, profiles.categories, strict=True):
        tree = tree_distances(profiles.ancestors(name, settings.taxonomy))
        tables.append(category_distances(codes, records.numbers, tree))
    weight = settings.categorical_weight
    return fit_groups(records, tables, weight, settings.groups, settings.rounds, seed)

"""The second paper's intrinsic groups, and what each group likes."""

from dataclasses import dataclass

import numpy as np

from mcusia_spark.config import Config
from mcusia_spark.data.blocks import Users
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.profiles import Profiles
from mcusia_spark.data.sampling import on_sample, sample_share
from mcusia_spark.engine.progress import log
from mcusia_spark.linalg.sparse import Array, first_columns, with_values
from mcusia_spark.models.smcug.group_popularity import group_favourites
from mcusia_spark.models.smcug.groups import Groups, category_distances, fit_groups, tree_distances

_SAMPLE_RATINGS = 1_500_000
_SAMPLE_USERS = 20_000
_FAVOURITES_AMONG = 2_000


@dataclass(frozen=True)
class Demographics:
    profiles: Profiles
    groups: Groups
    sizes: Array
    """About how many users with ratings each group has."""
    favourites: Array
    """Groups × the most-rated items."""

    @staticmethod
    def fit(data: Dataset, config: Config) -> "Demographics | None":
        """None if users have no attributes that could group them."""
        if not data.schema.profile_names:
            return None
        names, scale, settings = data.schema.profile_names, data.scale, config.model
        head = min(_FAVOURITES_AMONG, data.catalogue.rated)
        share = sample_share(data, _SAMPLE_RATINGS, _SAMPLE_USERS)

        def group(_: int, sample: Users) -> tuple[Profiles, Demographics | None]:
            profiles = Profiles.learn(sample.table, names, config.input.users)
            if not profiles:
                return profiles, None
            records = profiles.records(sample.table)
            trees = [profiles.ancestors(name, settings.taxonomy) for name in profiles.categories]
            tables = [
                category_distances(codes, records.numbers, tree_distances(tree))
                for codes, tree in zip(records.codes.T, trees, strict=True)
            ]
            weight, count = settings.categorical_weight, settings.groups
            groups = fit_groups(records, tables, weight, count, settings.rounds, config.seed)
            members, distances = groups.assign(records), 1 - groups.affinities()
            ratings = first_columns(sample.ratings, head)
            appeal = with_values(ratings, scale.confidence(ratings.data))
            sizes = np.bincount(members, sample.counts > 0, len(distances)) / share
            favourites = group_favourites(appeal, members, distances)
            return profiles, Demographics(profiles, groups, sizes, favourites)

        profiles, demographics = on_sample(data, share, config.seed, 1, group, _SAMPLE_USERS)[0]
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


def learn_profiles(data: Dataset, config: Config) -> Profiles:
    """How `Demographics.fit` would read the users' attributes."""
    names, share = data.schema.profile_names, sample_share(data, _SAMPLE_RATINGS, _SAMPLE_USERS)

    def learned(_: int, sample: Users) -> Profiles:
        return Profiles.learn(sample.table, names, config.input.users)

    return on_sample(data, share, config.seed, 1, learned, _SAMPLE_USERS)[0]

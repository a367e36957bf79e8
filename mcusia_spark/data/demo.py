"""A small invented catalogue of films, with viewers who have tastes."""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from mcusia_spark.columns import GENRES, ITEM, RATING, TIME, TITLE, USER

_SUBJECTS = {
    "Sci-Fi": ["Orbit", "Android", "Nebula", "Signal", "Colony"],
    "Romance": ["Letter", "Waltz", "Promise", "Summer", "Heart"],
    "Crime": ["Alibi", "Heist", "Witness", "Verdict", "Ledger"],
    "Comedy": ["Picnic", "Mix-Up", "Holiday", "Lodger", "Goose"],
    "Horror": ["Cellar", "Séance", "Howl", "Crypt", "Fog"],
    "Western": ["Canyon", "Saddle", "Frontier", "Posse", "Mesa"],
}
_MOODS = ["Last", "Silent", "Crimson", "Second", "Endless", "Borrowed", "Northern", "Broken"]
_JOBS = ["engineer", "teacher", "lawyer", "student", "nurse", "farmer"]
_START = 1_700_000_000


class Tables(NamedTuple):
    ratings: pd.DataFrame
    items: pd.DataFrame
    users: pd.DataFrame


def demo_tables(users: int = 400, seed: int = 0) -> Tables:
    """The last five users have no ratings."""
    rng, genres = np.random.default_rng(seed), list(_SUBJECTS)
    films = [
        (f"The {mood} {subject}", genre)
        for genre, subjects in enumerate(_SUBJECTS.values())
        for subject, mood in product(subjects, _MOODS)
    ]
    first = np.array([genre for _, genre in films])
    second = np.where(
        rng.random(len(films)) < 0.4, rng.integers(len(genres), size=len(films)), first
    )
    labels = [
        "|".join(dict.fromkeys((genres[a], genres[b]))) for a, b in zip(first, second, strict=True)
    ]
    quality, fame = rng.normal(0, 0.5, len(films)), rng.normal(0, 0.9, len(films))

    favourite = rng.integers(len(genres), size=users)
    tastes = rng.normal(0, 0.5, (users, len(genres))) + 1.8 * np.eye(len(genres))[favourite]
    match = 0.7 * tastes[:, first] + 0.3 * tastes[:, second]
    interest = 1.4 * match + fame + quality + rng.gumbel(size=match.shape)
    watched = np.where(np.arange(users) < users - 5, rng.integers(6, 45, users), 0)
    user, film = np.nonzero((-interest).argsort(axis=1).argsort(axis=1) < watched[:, None])
    stars = 2.7 + 0.7 * match[user, film] + quality[film] + rng.normal(0, 0.6, len(user))

    jobs = np.where(rng.random(users) < 0.7, favourite, rng.integers(len(_JOBS), size=users))
    times = _START + rng.integers(365 * 86_400, size=len(user))
    return Tables(
        pd.DataFrame(
            {USER: user + 1, ITEM: film + 1, RATING: stars.round().clip(1, 5), TIME: times}
        ),
        pd.DataFrame(
            {ITEM: range(1, len(films) + 1), TITLE: [t for t, _ in films], GENRES: labels}
        ),
        pd.DataFrame(
            {
                USER: range(1, users + 1),
                "age": (22 + 6 * favourite + rng.normal(0, 5, users)).clip(16, 80).astype(int),
                "occupation": np.array(_JOBS)[jobs],
            }
        ),
    )

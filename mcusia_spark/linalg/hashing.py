"""Pseudo-random numbers from a key and a seed, so that order and partitioning do not matter."""

import numpy as np

from mcusia_spark.linalg.sparse import Array

# The published constants of SplitMix64.
_INCREMENT = 0x9E3779B97F4A7C15
_SHIFTS_AND_MULTIPLIERS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_LAST_SHIFT = 31
# A double holds this many bits exactly.
_FRACTION_BITS = 53


def mix(values: Array) -> Array:
    """The SplitMix64 finaliser: a one-to-one scramble of 64-bit integers."""
    mixed = values.astype(np.uint64) + np.uint64(_INCREMENT)
    for shift, multiplier in _SHIFTS_AND_MULTIPLIERS:
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(multiplier)
    return mixed ^ (mixed >> np.uint64(_LAST_SHIFT))


def hash_to_unit(keys: Array, seed: int) -> Array:
    """A number in [0, 1) for each key."""
    hashes = mix(keys ^ mix(np.array([seed])))
    return (hashes >> np.uint64(64 - _FRACTION_BITS)) / 2.0**_FRACTION_BITS


def hash_pairs_to_unit(user_keys: Array, item_keys: Array, seed: int) -> Array:
    return hash_to_unit(mix(user_keys) + item_keys.astype(np.uint64), seed)


def murmur3(values: Array, seed: int) -> Array:
    """MurmurHash3 of 32-bit integers, which is Spark's `hash`."""

    def rotated(words: Array, bits: int) -> Array:
        return words << np.uint32(bits) | words >> np.uint32(32 - bits)

    words = rotated(values.astype(np.uint32) * np.uint32(0xCC9E2D51), 15) * np.uint32(0x1B873593)
    words = rotated(words ^ np.uint32(seed), 13) * np.uint32(5) + np.uint32(0xE6546B64)
    words ^= np.uint32(4)
    words = (words ^ words >> np.uint32(16)) * np.uint32(0x85EBCA6B)
    words = (words ^ words >> np.uint32(13)) * np.uint32(0xC2B2AE35)
    return (words ^ words >> np.uint32(16)).view(np.int32)

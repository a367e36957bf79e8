"""What items are about: their attributes and the words of their titles, as TF-IDF vectors."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    binarise,
    column_counts,
    entry_rows,
    row_chunks,
    row_sums,
    select_columns,
    side_by_side,
    with_values,
)
from mcusia_spark.linalg.topk import keep_top, top_columns

# A user's profile is dense over the terms, so only the commonest are kept.
_MOST_TERMS = 4_096
# An item keeps its rarest terms.
_TERMS_AN_ITEM = 12
_NOT_IN_A_WORD = r"[^\pL\pN]+"


def item_terms(attributes: Sparse, titles: pa.Array) -> Sparse:
    """Items × terms, in rows of unit length. A term of one item alone links nothing."""
    terms = binarise(side_by_side(attributes, _title_words(titles)))
    counts = column_counts(terms)
    common = top_columns(counts[None], _MOST_TERMS)[0]
    common = common[(counts[common] > 1) & (counts[common] < terms.shape[0])]
    terms = select_columns(terms, common)
    rarity = np.log(terms.shape[0] / counts[common]).astype(np.float32)
    terms = keep_top(with_values(terms, rarity[terms.indices]), _TERMS_AN_ITEM)
    lengths = np.sqrt(row_sums(terms, terms.data**2))
    return with_values(terms, (terms.data / lengths[entry_rows(terms)]).astype(np.float32))


def similarities(terms: Sparse, histories: list[Sparse], items: Array) -> list[Array]:
    """For each weighting of users' histories, its mean cosine with each of their `items`."""
    found = np.zeros((len(histories), *items.shape), np.float32)
    for rows in row_chunks(len(items) if terms.nnz else 0, terms.shape[1]):
        held = terms[items[rows].ravel()]
        users = np.arange(rows.stop - rows.start)
        terms_a_user = np.diff(held.indptr[:: items.shape[1]])
        cells = held.indices + np.repeat(users * terms.shape[1], terms_a_user)
        shape = (held.shape[0], len(users) * terms.shape[1])
        reader = Sparse((held.data, cells, held.indptr), shape)
        for similarity, history in zip(found, histories, strict=True):
            profiles = (history[rows] @ terms).toarray()
            similarity[rows] = (reader @ profiles.ravel()).reshape(len(users), -1)
    return list(found)


def _title_words(titles: pa.Array) -> Sparse:
    split = pc.split_pattern_regex(pc.utf8_lower(titles), _NOT_IN_A_WORD)
    words = pc.list_flatten(split)
    real = pc.not_equal(words, "")
    encoded = words.filter(real).dictionary_encode()
    cells = (np.asarray(pc.list_parent_indices(split).filter(real)), np.asarray(encoded.indices))
    ones = np.ones(len(encoded), np.float32)
    return Sparse((ones, cells), (len(titles), len(encoded.dictionary)))

"""Attribute values, so that two spellings of one value are equal."""

import unicodedata

import pyarrow as pa

_NOTHING = {"", "-", "?", "n/a", "nan", "null", "\\n", "(no genres listed)"}
_SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!"}


def labels(cells: pa.Array) -> pa.Array:
    """Without differences of case, spacing or Unicode form; null where a cell says nothing."""
    encoded = cells.dictionary_encode()
    plain = (unicodedata.normalize("NFKC", cell).lower() for cell in encoded.dictionary.to_pylist())
    spaced = (" ".join(cell.split()) for cell in plain)
    kept = [None if cell in _NOTHING or cell in _SPREADSHEET_ERRORS else cell for cell in spaced]
    return pa.array(kept, pa.string()).take(encoded.indices)

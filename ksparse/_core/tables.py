"""Find the columns of a table that do not hold plain numbers, and name them.

pandas, polars and Arrow are known by their attributes, and are never imported.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .aliases import Array, Floats
from .exceptions import InputTypeError, warn

_MOST_NAMED = 5  # Columns in one message.
_ENCODE = "one-hot encode it, or convert it to numbers yourself"
_SUBTRACT = "encode it as a number, such as the days since a start"
_MISSING = ("NAType", "NaTType")  # pandas's markers, which `float` refuses.
CATEGORIES = "categor", "enum", "dictionary"
# How the names of those libraries' types begin, what such a column holds, and the cure.
_NOT_NUMBERS = {
    CATEGORIES: ("categories", _ENCODE),
    ("date", "time", "duration", "period"): ("dates or times", _SUBTRACT),
}


def is_table(given: Any) -> bool:
    return hasattr(given, "columns")


def name_columns(given: Any, positions: Sequence[int]) -> str:
    """As in "column 'age'", or "columns 0, 3" where they have no names."""
    names = getattr(given, "column_names", getattr(given, "columns", None))
    shown = [j if names is None else list(names)[j] for j in positions[:_MOST_NAMED]]
    more = f" and {len(positions) - len(shown)} more" if positions[_MOST_NAMED:] else ""
    return f"column{'s' * (len(positions) > 1)} {', '.join(map(repr, shown))}{more}"


def _subject(given: Any, name: str, array: Array, positions: Sequence[int]) -> str:
    return f"{name}'s {name_columns(given, positions)}" if array.ndim == 2 else name


def declared_types(given: Any) -> list[Any]:
    if hasattr(given, "column_names"):
        return list(given.schema.types)
    if is_table(given):
        return list(getattr(given, "dtypes", ()))
    return [getattr(given, "dtype", None)]


def _refusal(given: Any, name: str, array: Array, error: Exception) -> InputTypeError:
    """Names the first entry that is not a number."""
    for j, column in enumerate(array.T if array.ndim == 2 else [array.ravel()]):
        try:
            column.astype(float)
        except (TypeError, ValueError):
            entry = next(filter(_is_not_a_number, column.tolist()), None)
            is_date = hasattr(entry, "isoformat") or hasattr(entry, "total_seconds")
            advice = _SUBTRACT if is_date else _ENCODE
            return InputTypeError(
                f"{name} must hold real numbers, and {_subject(given, name, array, [j])} "
                f"holds {entry!r:.40}: {advice}. Impute what is missing ({error})"
            )
    return InputTypeError(f"{name} must hold real numbers: {error}")


def _is_not_a_number(entry: Any) -> bool:
    try:
        np.float64(entry)
    except (TypeError, ValueError):
        return True
    return False


def _read_objects(given: Any, name: str, array: Array) -> tuple[Floats, list[int]]:
    """The numbers, with NaN for what is missing, and the columns that hold text."""
    columns = array.T if array.ndim == 2 else [array.ravel()]
    kinds = [set(map(type, column)) for column in columns]
    if any(kind.__name__ in _MISSING for some in kinds for kind in some):
        missing = np.vectorize(lambda entry: type(entry).__name__ in _MISSING)(array)
        array = np.where(missing, np.nan, array)
    try:
        numbers = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise _refusal(given, name, array, error) from None
    texts = [any(issubclass(kind, str | bytes) for kind in some) for some in kinds]
    return numbers, np.flatnonzero(texts).tolist()


def read_numbers(given: Any, name: str, array: Array) -> Array:
    """`array` is `given` as NumPy sees it. Warns of whatever only looks like a number."""
    if array.dtype.kind in "mM":
        subject = _subject(given, name, array, [0])
        raise InputTypeError(
            f"{name} must hold real numbers, and {subject} has the dtype {array.dtype}: "
            + _SUBTRACT
        )
    texts: list[int] = []
    if array.dtype.kind in "OUST":
        array, texts = _read_objects(given, name, array)
    found = {}
    declared = {
        j: str(getattr(kind, "pyarrow_dtype", kind)).lower()
        for j, kind in enumerate(declared_types(given))
        if not isinstance(kind, np.dtype)
    }
    for starts, meaning in _NOT_NUMBERS.items():
        found[meaning] = [j for j, kind in declared.items() if kind.startswith(starts)]
    found["text", _ENCODE] = sorted(set(texts).difference(*found.values()))
    for (what, advice), positions in found.items():
        if positions:
            subject = _subject(given, name, array, positions)
            warn(f"Reading the {what} in {subject} as numbers: {advice}")
    return array

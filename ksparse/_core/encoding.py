"""Tables as people bring them, as one float for each cell.

A number stays itself, a date or a duration counts days, and a category or a text is its place
among its column's levels. What is missing is NaN, and a level that is new is `UNSEEN`.
"""

from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from .aliases import Array, Floats
from .exceptions import InputTypeError
from .machine import require_memory
from .tables import CATEGORIES, declared_types, is_table, name_columns
from .threads import checkpoint
from .validation import check_finite, check_matrix, check_shape

Levels: TypeAlias = list[list[str] | None]
"""For each column, its levels in order, or None if it holds numbers. Models store this."""

UNSEEN = -1.0
_MOST_SPELLED = (
    64  # A table's column of text that spells more numbers than this holds numbers.
)
_DAY = np.timedelta64(1, "D")


def _is_missing(entry: Any) -> bool:
    if entry is None or type(entry).__name__ in ("NAType", "NaTType"):
        return True
    return not entry.strip() if isinstance(entry, str | bytes) else bool(entry != entry)


def _level(entry: Any) -> str:
    """1 and 1.0 are one level, since a missing cell turns a column of integers into floats."""
    if isinstance(entry, float | np.floating) and float(entry).is_integer():
        entry = int(entry)
    return entry.decode(errors="replace") if isinstance(entry, bytes) else str(entry)


def _days(values: Array) -> Floats:
    return (
        values if values.dtype.kind == "m" else values - np.datetime64(0, "D")
    ) / _DAY


def _number(entry: Any) -> float:
    """A ValueError for text that spells none."""
    if _is_missing(entry):
        return np.nan
    if isinstance(entry, Real | Decimal | np.bool_) and not isinstance(
        entry, np.timedelta64
    ):
        return float(entry)
    if hasattr(entry, "to_timestamp"):  # A period.
        entry = entry.to_timestamp()
    if isinstance(entry, time):
        return (entry.hour + (entry.minute + entry.second / 60) / 60) / 24
    if isinstance(entry, timedelta | np.timedelta64):
        return float(_days(np.array(entry, "m8[us]")))
    if isinstance(entry, date | np.datetime64):
        if getattr(entry, "tzinfo", None):
            return entry.timestamp() / 86400  # type: ignore[union-attr]
        return float(_days(np.array(entry, "M8[us]")))
    return float(_level(entry))


class _Column:
    """Its distinct entries, so that Python reads each only once."""

    def __init__(self, values: Array, subject: str) -> None:
        checkpoint()
        cells, self.subject = (
            (values.tolist() if values.dtype.kind not in "mM" else list(values)),
            subject,
        )
        try:
            places = {entry: k for k, entry in enumerate(dict.fromkeys(cells))}
        except TypeError as error:
            raise InputTypeError(
                f"{subject} must hold a number, a text or a date in each cell: {error}"
            ) from None
        self.entries = list(places)
        self.places = np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))

    def levels(self) -> list[str]:
        return sorted({_level(each) for each in self.entries if not _is_missing(each)})

    def holds_numbers(self, is_typed: bool) -> bool:
        """In a table that `is_typed`, text that spells a few numbers stays text."""
        try:
            self.numbers()
        except InputTypeError:
            return False
        is_text = any(isinstance(each, str) and each.strip() for each in self.entries)
        return not (is_typed and is_text) or len(self.levels()) > _MOST_SPELLED

    def numbers(self) -> Floats:
        try:
            return np.array([_number(each) for each in self.entries])[self.places]
        except (ValueError, OverflowError) as error:
            raise InputTypeError(
                f"{self.subject} held numbers in the fit, and must now: {error}"
            ) from None

    def codes(self, levels: list[str]) -> Floats:
        known = {level: k for k, level in enumerate(levels)}
        codes = [
            np.nan if _is_missing(each) else known.get(_level(each), UNSEEN)
            for each in self.entries
        ]
        return np.array(codes, float)[self.places]


def _columns(given: Any) -> Floats | list[Array]:
    """A matrix if all are plain numbers, or else an array for each."""
    if sp.issparse(given):
        X = check_matrix(given)
        require_memory(
            8 * X.shape[0] * X.shape[1], "X, made dense,", "drop some columns"
        )
        return X.toarray()
    kinds = declared_types(given)
    if is_table(given) and not all(
        getattr(kind, "kind", "O") in "biuf" and isinstance(kind, np.dtype)
        for kind in kinds
    ):
        check_shape(given.shape, "X")
        if hasattr(given, "iloc"):
            return [np.asarray(column) for _, column in given.items()]
        return [
            np.asarray(given[name])
            for name in getattr(given, "column_names", given.columns)
        ]
    if np.ma.isMaskedArray(given):
        given = np.array(given.tolist(), object)  # With None for what is masked.
    try:
        X = np.asarray(given)
    except ValueError as error:
        raise InputTypeError(
            f"X must be a table with rows of one length: {error}"
        ) from None
    if X.dtype.kind in "biufcV":
        return check_matrix(X, keep_float32=False, finite=False)
    check_shape(X.shape, "X")
    # NumPy has turned a list's numbers into text, and its None into a word.
    return list((np.array(given, object) if isinstance(given, list | tuple) else X).T)


def _column(given: Any, j: int, values: Array) -> _Column:
    return _Column(values, f"X's {name_columns(given, [j])}")


def _encoded(given: Any, columns: Floats | list[Array], levels: Levels) -> Floats:
    if isinstance(columns, list) or any(each is not None for each in levels):
        columns = columns if isinstance(columns, list) else list(columns.T)
        X: Floats = np.empty((len(columns[0]), len(columns)))
        for j, (values, known) in enumerate(zip(columns, levels, strict=True)):
            if known is not None:
                X[:, j] = _column(given, j, values).codes(known)
            elif values.dtype.kind in "biuf":
                X[:, j] = values
            elif values.dtype.kind in "mM":
                X[:, j] = _days(values)
            else:
                X[:, j] = _column(given, j, values).numbers()
    else:
        X = columns
    if (is_infinite := np.isinf(X)).any():
        check_finite(np.where(is_infinite, X, 0), "X", given)
    return X


def learn_encoding(given: Any) -> tuple[Floats, Levels]:
    """A training table's cells, and the levels that `encode` needs for another."""
    columns = _columns(given)
    if not isinstance(columns, list):
        levels: Levels = [None] * columns.shape[1]
        return _encoded(given, columns, levels), levels
    kinds = declared_types(given) if is_table(given) else [None] * len(columns)
    levels = []
    for j, (values, kind) in enumerate(zip(columns, kinds, strict=True)):
        is_declared = str(kind).lower().startswith(CATEGORIES)
        if values.dtype.kind in "biufmM" and not is_declared:
            levels.append(None)
            continue
        column = _column(given, j, values)
        is_number = not is_declared and column.holds_numbers(is_table(given))
        levels.append(None if is_number else column.levels())
    return _encoded(given, columns, levels), levels


def encode(given: Any, levels: Levels, who: str) -> Floats:
    """Another table with the same columns. `who` was fitted on the first."""
    columns = _columns(given)
    width = len(columns) if isinstance(columns, list) else columns.shape[1]
    if width != len(levels):
        raise ValueError(
            f"X has {width} features, but {who} is expecting {len(levels)} features as input"
        )
    return _encoded(given, columns, levels)


def decode(X: Floats, levels: Levels) -> Array:
    """Cells that `encode` turns into X again. They are objects if any are levels."""
    if all(each is None for each in levels):
        return X
    cells = X.astype(object)
    for j, known in enumerate(levels):
        if known is not None:
            new = max(known, default="") + "?"
            places = np.nan_to_num(X[:, j], nan=len(known)).astype(np.intp)
            cells[:, j] = np.array([*known, None, new], object)[places]
    return cells

"""Columns of text, as numbers, dates or text. Each distinct cell is read once."""

import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from .._core.aliases import Floats, Mask
from .._core.exceptions import warn
from .._core.extras import require
from .files import FilePath

_MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NULL", "NaT"}
)
# Among numbers or dates these are missing too. Elsewhere they could be a category.
_NO_VALUE = frozenset(
    {"-", "--", "\u2013", "\u2014", ".", "na", "n.a.", "nan", "none", "null"}
    | {"#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
)
_NEARLY_ALL = (
    0.9  # Of a column. If so many cells are numbers, any other is taken for a slip.
)

_DECORATION = str.maketrans({"\u2212": "-", "\u2013": "-"} | dict.fromkeys("$€£¥₹"))
_SPACED = r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))"
_FORMS = {
    point: re.compile(
        rf"[+-]?((\d+|[1-9]\d{{0,2}}([{group}]\d\d)*([{group}]\d{{3}})+)([{point}]\d*)?"
        rf"|[{point}]\d+)([eE][+-]?\d+)?",
        re.ASCII,
    )
    for point, group in (".,", ",.")
}
_PLAIN = re.compile(r"[0-9eE.+-]*")
_ONLY_A_POINT = re.compile(r"-?\d*\.(\d{1,2}|\d{4,})")
_CODE = re.compile(r"0\d\d+")  # As in a postcode, where the zero matters.
_TIME = r"([ T,]+\d{1,2}:\d\d.*)?"
_DAY_AND_MONTH = re.compile(rf"(\d{{1,2}})([/.-])(\d{{1,2}})\2(?:\d\d){{1,2}}{_TIME}")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_PLAIN_DATE = re.compile(
    rf"(\d{{4}}([/.-])\d{{1,2}}\2\d{{1,2}}|\d{{1,2}}[ -]{_MONTH}[ ,-]+(\d\d){{1,2}}"
    rf"|{_MONTH}\.? \d{{1,2}},? \d{{4}}){_TIME}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Conventions:
    path: FilePath
    separator: str
    decimal: str | None
    day_first: bool | None


def _number(cell: str, point: str) -> float:
    """NaN unless it spells one with that decimal mark."""
    form, factor = _FORMS[point], 1.0
    if not form.fullmatch(cell):
        cell = unicodedata.normalize("NFKC", cell).translate(_DECORATION)
        cell = re.sub(r"(.*\d)-", r"-\1", cell) if cell.endswith("-") else cell
        cell = re.sub(_SPACED, "", cell)
        if cell[:1] + cell[-1:] == "()":  # An accountant's minus.
            cell, factor = cell[1:-1], -1.0
        if cell.endswith("%"):
            cell, factor = cell[:-1], 100 * factor
        if not form.fullmatch(cell := re.sub(r"^([+-]?)\s+", r"\1", cell.rstrip())):
            return np.nan
    return (
        float(cell.replace("," if point == "." else ".", "").replace(",", ".")) / factor
    )


def plain_text(text: str) -> str:
    """With one spelling of each accent, and one plain space between words."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def is_number(cell: str) -> bool:
    return any(not np.isnan(_number(cell.strip(), point)) for point in _FORMS)


class _Cells:
    """One column."""

    def __init__(self, column: Any, rules: Conventions) -> None:
        self.column, self.rules = column, rules
        self.places, distinct = column.factorize()
        self.texts = [cell.strip() for cell in distinct.tolist()]
        self.is_missing = np.array([text in _MISSING for text in self.texts])
        self.has_value = ~(
            self.is_missing | np.array([t.lower() in _NO_VALUE for t in self.texts])
        )
        self.readings: dict[str, Floats] = {}

    def _where(self, marks: Mask) -> str:
        """Names the first of those cells."""
        at = int(marks[self.places].argmax())
        cell = self.texts[self.places[at]]
        return f"{self.rules.path}, row {self.column.index[at]}: {cell!r} in {self.column.name!r}"

    def _share(self, marks: Mask) -> float:
        """Of the rows that have a value."""
        return float(
            marks[self.places].sum() / max(1, self.has_value[self.places].sum())
        )

    def try_numbers(self) -> set[str]:
        """The decimal marks under which the most cells are numbers."""
        points = self.rules.decimal or "".join(_FORMS)
        readings = {points[0]: self._read(points[0])}
        is_all_read = np.isfinite(readings[points[0]][self.has_value]).all()
        if is_all_read and any(map(_ONLY_A_POINT.fullmatch, self.texts)):
            points = points[0]
        readings |= {point: self._read(point) for point in points[1:]}
        counts = {
            point: np.isfinite(values).sum() for point, values in readings.items()
        }
        self.readings = {
            p: readings[p] for p in points if counts[p] == max(counts.values())
        }
        return set(self.readings)

    def _read(self, point: str) -> Floats:
        if point == "." and _PLAIN.fullmatch(
            "".join(compress(self.texts, self.has_value))
        ):
            with suppress(ValueError):
                # The usual column needs no pattern for each cell.
                return np.where(self.has_value, self.texts, "nan").astype(float)
        return np.array([_number(text, point) for text in self.texts])

    @property
    def are_numbers(self) -> Mask:
        return np.isfinite(next(iter(self.readings.values())))

    def _as_numbers(self, usual: str | None) -> Any:
        first, *others = self.readings.values()
        if others and (differ := self.are_numbers & (first != others[0])).any():
            is_pointed = (
                "," not in self.texts[differ.argmax()] and self.rules.separator != ";"
            )
            if not (usual := usual or "." * is_pointed):
                raise ValueError(
                    f"{self._where(differ)} could have a decimal mark or a thousands mark: say "
                    "which is the decimal one (decimal=, or --decimal)"
                )
            first = self.readings[usual]
        is_whole = (
            self.are_numbers.all()
            and not (first % 1).any()
            and abs(first).max() < 2**53
        )
        return first.astype(np.int64 if is_whole else float)[self.places]

    def _is_day_first(self, matches: list[re.Match[str]], marks: Mask) -> bool:
        if self.rules.day_first is not None or not matches:
            return bool(self.rules.day_first)
        pairs = np.array([(int(match[1]), int(match[3])) for match in matches])
        by_day, by_month = pairs.max(axis=0) > 12
        if by_day != by_month or (pairs[:, 0] == pairs[:, 1]).all():
            return bool(by_day)
        if not by_month and matches[0][2] == ".":
            return True  # Nobody writes the month first with points.
        raise ValueError(
            f"{self._where(marks)} could have the day or the month first: write dates as "
            "2024-02-01, or say which (day_first=, or --day-first)"
        )

    def _as_dates(self, matches: list[re.Match[str] | None]) -> Any:
        pandas, texts = require("pandas", "table"), np.array(self.texts, object)
        is_open = np.array([match is not None for match in matches])
        day_first = self._is_day_first([match for match in matches if match], is_open)
        dates = np.full(len(texts), np.datetime64("NaT", "us"))
        for marks, flag in ((is_open, day_first), (self.has_value & ~is_open, False)):
            options = {
                "format": "mixed",
                "dayfirst": flag,
                "utc": True,
                "errors": "coerce",
            }
            dates[marks] = pandas.to_datetime(texts[marks], **options).tz_localize(None)
        if (bad := self.has_value & np.isnat(dates)).any():
            raise ValueError(f"{self._where(bad)} is not a date that exists")
        return dates[self.places]

    def as_text(self) -> Any:
        texts = np.array([*map(plain_text, self.texts)], object)
        texts[self.is_missing] = None
        return texts[self.places]

    def read(self, usual: str | None) -> Any:
        """`usual` is the decimal mark of the file's other numbers, if they agree."""
        if not self.has_value.any() and not self.is_missing.all():
            return self.as_text()
        if not (self.has_value & ~self.are_numbers).any():
            return (
                self.as_text()
                if any(map(_CODE.fullmatch, self.texts))
                else self._as_numbers(usual)
            )
        matches = [_DAY_AND_MONTH.fullmatch(text) for text in self.texts]
        are_dates = np.array(
            [
                bool(m or _PLAIN_DATE.fullmatch(t))
                for m, t in zip(matches, self.texts, strict=True)
            ]
        )
        if not (self.has_value & ~are_dates).any():
            return self._as_dates(matches)
        for kind, marks in (("numbers", self.are_numbers), ("dates", are_dates)):
            where, share = self._where(self.has_value & ~marks), self._share(marks)
            if share >= _NEARLY_ALL:
                raise ValueError(
                    f"{where} stands among {kind}: correct it, or ask for the column as text "
                    "(text_columns=, or --text)"
                )
            if share >= 0.5:
                warn(
                    f"{where} stands among {kind}, so the whole column is read as text"
                )
        return self.as_text()


def read_columns(cells: Any, texts: Collection[str], rules: Conventions) -> Any:
    """A frame of text as a typed one. The columns in `texts` stay as they are."""
    columns = {name: _Cells(column, rules) for name, column in cells.items()}
    points = [
        found
        for name, each in columns.items()
        if name not in texts
        and len(found := each.try_numbers()) == 1
        and not (each.has_value & ~each.are_numbers).any()
    ]
    seen = set().union(*points)
    usual = seen.pop() if len(seen) == 1 else None
    read = {
        name: each.as_text() if name in texts else each.read(usual)
        for name, each in columns.items()
    }
    return require("pandas", "table").DataFrame(read, cells.index)


def as_text_cell(value: Any) -> Any:
    """A spreadsheet would run such text as a formula, and shows it as text after a quote."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(
        ("=", "+", "-", "@")
    )
    return f"'{value}" if is_formula and not _FORMS["."].fullmatch(value) else value

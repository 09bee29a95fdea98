"""CSV and TSV files as people save them. pandas splits the cells, and `cells.py` reads them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from itertools import islice
from typing import Any, NamedTuple

from .._core.arguments import check_choice, check_flags
from .._core.docstrings import documented
from .._core.exceptions import warn
from .._core.extras import require
from .cells import Conventions, is_number, plain_text, read_columns
from .files import FilePath, first_undecoded, read_string

_SEPARATORS = (
    "\t;|,"  # Of two that fit as well, the first is less likely to be within cells.
)
_ROWS_SEEN = 100  # To find the separator and the header.
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt):?", re.IGNORECASE)


class _Row(NamedTuple):
    cells: list[str]
    n_lines_before: int

    @property
    def filled(self) -> set[int]:
        return {j for j, cell in enumerate(self.cells) if cell.strip()}


def _text_of(path: FilePath, encoding: str | None) -> str:
    text = read_string(path, encoding)
    if text.startswith("PK\3\4") or "\0" in text:
        raise ValueError(f"{path}: this is not text. Save a spreadsheet as CSV first")
    if number := first_undecoded(text):
        raise ValueError(
            f"{path}, line {number}: this is not {encoding or 'UTF-8'}. Save it as "
            "UTF-8, or give its encoding, such as cp1252"
        )
    return text.removeprefix("\ufeff")  # A named encoding keeps the byte-order mark.


def _first_rows(text: str, separator: str) -> list[_Row]:
    reader = csv.reader(
        io.StringIO(text, None), delimiter=separator, skipinitialspace=True
    )
    rows, n_lines = [], 0
    try:
        for cells in islice(reader, _ROWS_SEEN):
            rows.append(_Row(cells, n_lines))
            n_lines = reader.line_num
    except csv.Error:  # A quote is never closed, with this separator.
        pass
    return [row for row in rows if row.filled]


def _regularity(rows: list[_Row]) -> int:
    """How many rows have the commonest width, unless that is a single cell."""
    widths = Counter(len(row.cells) for row in rows).most_common(1)
    return widths[0][1] if widths and widths[0][0] > 1 else 0


def _header(rows: list[_Row]) -> _Row:
    """The first row that is mostly filled, and is not a title above a fuller one."""
    n_columns = max(len(row.filled) for row in rows)
    wide = [
        row
        for row in rows
        if len(row.filled) > n_columns / 2 and row.cells[0][:2] != "# "
    ]
    first, *rest = wide or rows
    if rest and first.filled < rest[0].filled and rest[0].filled - first.filled != {0}:
        return first if any(map(is_number, rest[0].cells)) else rest[0]
    return first


def find_column(path: FilePath, names: Sequence[str], wanted: str) -> str | None:
    """The name as it is given; or else the one that differs only in case or spaces."""
    if wanted in names:
        return wanted
    found = [
        name
        for name in names
        if plain_text(name).casefold() == plain_text(wanted).casefold()
    ]
    if len(found) > 1:
        raise ValueError(f"{path}: {wanted!r} could be any of the columns {found}")
    return found[0] if found else None


def require_column(path: FilePath, names: Sequence[str], wanted: str) -> str:
    if (found := find_column(path, names, wanted)) is not None:
        return found
    close = get_close_matches(wanted, names, 1)
    listed = ", ".join(map(repr, names[:12])) + ", ..." * (len(names) > 12)
    hint = f"did you mean {close[0]!r}?" if close else f"its header has {listed}"
    raise ValueError(f"{path} has no column {wanted!r}: {hint}")


def _check_names(path: FilePath, names: list[str]) -> None:
    given = [name for name in names if name]
    if all(map(is_number, given)) and given != [str(j) for j in range(len(given))]:
        raise ValueError(
            f"{path}: its first row holds only numbers. Add a header of names"
        )
    if repeated := [name for name, count in Counter(given).items() if count > 1]:
        raise ValueError(f"{path}: two columns are named {repeated[0]!r}")


def read_cells(path: FilePath, encoding: str | None) -> tuple[Any, str]:
    """A frame of text, whose index counts the file's rows from 1; and the separator."""
    pandas, text = require("pandas", "table"), _text_of(path, encoding)
    heads = {separator: _first_rows(text, separator) for separator in _SEPARATORS}
    separator = max(heads, key=lambda each: _regularity(heads[each]))
    if not heads[separator]:
        raise ValueError(f"{path}: the file is empty")
    header = _header(heads[separator])
    n_skipped, width = (
        header.n_lines_before,
        max(len(row.cells) for row in heads[separator]),
    )
    lines = io.StringIO(text, None)
    for _ in range(n_skipped):
        lines.readline()
    options = {"na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
    try:
        cells = pandas.read_csv(
            lines,
            sep=separator,
            names=range(width),
            index_col=False,
            dtype=object,
            **options,
        )
    except pandas.errors.ParserError as error:
        cause = str(error).strip().rpartition("C error: ")[2]
        raise ValueError(f"{path}: counting from the header, {cause}") from None
    cells.index += n_skipped + 1
    return _under_header(path, cells, len(header.cells), separator), separator


def _footer(path: FilePath, cells: Any, is_blank: Any) -> list[int]:
    """The last rows, if they are totals, or notes in the first cell of a wider table."""
    rows = []
    for row in cells.index[:0:-1]:
        text = next(iter(filled := cells.loc[row, ~is_blank.loc[row]]))
        is_note = (
            filled.index.tolist() == [0] and cells.shape[1] > 2 and not is_number(text)
        )
        if (
            not (is_note or _TOTAL.fullmatch(text.strip()))
            or (cells[filled.index[0]] == text).sum() > 1
        ):
            break
        warn(
            f"{path}: row {row}, {text!r:.40}, is taken for a total or a note, and left out"
        )
        rows.append(row)
    return rows


def _under_header(path: FilePath, cells: Any, n_named: int, separator: str) -> Any:
    is_blank = cells.apply(
        lambda column: column.isin([c for c in column.unique() if not c.strip()])
    )
    if (beyond := ~is_blank.iloc[:, n_named:].all(axis=1)).any():
        raise ValueError(
            f"{path}, row {beyond.idxmax()}: it has more cells than the header. A cell with "
            f"{separator!r} in it needs quotes"
        )
    names = [plain_text(name) for name in cells.iloc[0]]
    _check_names(path, names)
    # Files that were joined repeat their header.
    is_data = ~(is_blank.all(axis=1) | (cells == cells.iloc[0]).all(axis=1))
    is_data[_footer(path, cells[is_data], is_blank[is_data])] = False
    if not is_data.any():
        raise ValueError(f"{path}: the file has no rows below its header")
    used = [j for j, name in enumerate(names) if name or not is_blank[j].all()]
    if not names[used[0]] and cells.loc[is_data, used[0]].is_unique:
        used = used[1:]  # pandas and R write the rows' own names there.
    return cells.loc[is_data, used].set_axis(
        [names[j] or f"column {j + 1}" for j in used], axis=1
    )


@documented
def load_table(
    path: FilePath,
    target: str | None = None,
    *,
    text_columns: Collection[str] = (),
    decimal: str | None = None,
    day_first: bool | None = None,
    encoding: str | None = None,
) -> Any:
    r"""Read a CSV or TSV file with a header, plain or .gz, .bz2 or .xz.

    The separator is a comma, a semicolon, a tab or a bar. Titles above the header and empty rows
    are skipped. Each column becomes numbers, dates or text. Empty cells, ``NA`` and ``?`` are
    missing. What could be read in two ways is an error that names the option which settles it.
    It needs pandas, from the `table` extra.

    Parameters
    ----------
    path : path
        The file.
    target : str
        A column to return apart. Like `text_columns`, it may differ in letter case.
    text_columns : list of str
        Columns to keep as text, such as codes that look like numbers.
    decimal : {".", ","}
        By default, the file's own numbers decide.
    day_first : bool
        Whether 01/02/2024 is in February. By default, the column's other dates decide.
    encoding : str
        For a file that is not in UTF-8, UTF-16 or UTF-32.

    Returns
    -------
    X : pandas.DataFrame
    y : pandas.Series, if `target` is given

    Examples
    --------
    >>> from pathlib import Path
    >>> from ksparse.io import load_table
    >>> _ = Path("flats.csv").write_text("Flats in May\n\nArea;Town\n51,5;Ayr\n?;Ely\n")
    >>> X, y = load_table("flats.csv", "town")
    >>> X.to_dict("list"), y.tolist()
    ({'Area': [51.5, nan]}, ['Ayr', 'Ely'])
    """
    check_choice("decimal", decimal, (None, ".", ","))
    check_flags(day_first=day_first or False)
    cells, separator = read_cells(path, encoding)
    names, listed = (
        list(cells),
        [text_columns] if isinstance(text_columns, str) else text_columns,
    )
    texts = {require_column(path, names, name) for name in listed}
    target = target if target is None else require_column(path, names, target)
    table = read_columns(cells, texts, Conventions(path, separator, decimal, day_first))
    table = table.reset_index(drop=True)
    return table if target is None else (table.drop(columns=target), table[target])

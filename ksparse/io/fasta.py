"""FASTA files of DNA, RNA or protein sequences."""

import io
import re

from .._core.arguments import check_flags
from .files import FilePath, first_undecoded, read_string

_NOT_A_LETTER = re.compile(r"[^A-Za-z*.\-]")  # A stop, and an alignment's two gaps.


def _decoded(path: FilePath) -> list[str]:
    text = read_string(path)
    if number := first_undecoded(text):
        raise ValueError(
            f"{path}: line {number}: it is not UTF-8 text. Save it as that; or if the file "
            "is compressed, end its name with .gz, .bz2 or .xz"
        )
    # Files that were joined end to end each bring a byte-order mark.
    return [line.removeprefix("\ufeff").strip() for line in io.StringIO(text, None)]


def load_fasta(
    path: FilePath, *, keep_case: bool = False
) -> tuple[list[str], list[str]]:
    """Read the sequences of a FASTA file, and their headers.

    A sequence may be wrapped over many lines. Blanks, empty lines and comments, which start
    with ";", are skipped.

    Parameters
    ----------
    path : str or path
        A name that ends in .gz, .bz2 or .xz is decompressed.
    keep_case : bool, default=False
        Otherwise all letters become capitals, since the kernels tell "a" from "A".

    Returns
    -------
    sequences : list of str
    headers : list of str
        Each is the whole line after ">".

    Raises
    ------
    ValueError
        With the line, if text comes before the first header, a header has no sequence, or a
        sequence holds anything but letters, "*", "-" and ".".

    Examples
    --------
    >>> sequences, headers = load_fasta("sites.fasta")  # doctest: +SKIP
    """
    check_flags(keep_case=keep_case)
    headers: list[str] = []
    # The lines of each sequence, by its header's number.
    records: dict[int, list[str]] = {}
    for number, line in enumerate(_decoded(path), 1):
        if line.startswith(">"):
            headers.append(line[1:].strip())
            records[number] = parts = list[str]()
        elif line and not line.startswith(";"):
            if not headers:
                hint = ", which looks like FASTQ" if line.startswith("@") else ""
                raise ValueError(
                    f"{path}: line {number}: expected a header that starts with '>', "
                    f"got {line!r:.60}{hint}"
                )
            parts.append("".join(line.split()))
            if found := _NOT_A_LETTER.search(parts[-1]):
                raise ValueError(
                    f"{path}: line {number}: {found[0]!r} is not a letter of a sequence, "
                    f"in {line!r:.60}"
                )
    if not records:
        raise ValueError(f"{path}: there are no sequences")
    for number, parts in records.items():
        if not parts:
            raise ValueError(f"{path}: line {number}: this header has no sequence")
    sequences = ["".join(parts) for parts in records.values()]
    return sequences if keep_case else [each.upper() for each in sequences], headers

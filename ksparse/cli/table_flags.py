"""The flags of the commands that read tables. This imports little, for their other uses."""

from pathlib import Path

from .._core.command import Flag, Options, switch

_SUFFIXES = {".csv", ".tsv", ".tab"}


def decimal_mark(text: str) -> str:
    """. or ,"""
    return ".,"[[".", ","].index(text)]


def names(text: str) -> list[str]:
    """names with commas between them"""
    return text.split(",")


TARGET = Flag("--target NAME", "target", "the column of a table to predict")
READING = [
    Flag(
        "--decimal .|,",
        "decimal",
        "a table's decimal mark (as its numbers show)",
        decimal_mark,
    ),
    Flag(
        "--day-first 0|1", "day_first", "whether its 01/02/2024 is in February", switch
    ),
    Flag("--encoding NAME", "encoding", "its encoding, if that is not Unicode"),
]
TRAINING = [
    TARGET,
    Flag("--ignore A,B", "ignore", "its columns to leave out", names, ()),
    Flag(
        "--text A,B",
        "text",
        "its columns of categories that look like numbers",
        names,
        (),
    ),
    *READING,
]


def is_table(options: Options) -> bool:
    suffixes = Path(options["data"].lower()).suffixes[-2:]
    return options["target"] is not None or not _SUFFIXES.isdisjoint(suffixes)

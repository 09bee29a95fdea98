"""Read text files whole, and write files all at once or not at all."""

import gzip
import json
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, Any, TypeAlias

from .._core.exceptions import InputTypeError

FilePath: TypeAlias = str | os.PathLike[str]

_COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


def as_path(path: FilePath) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError(
            f"path must be a string or a path, got {type(path).__name__}"
        )
    return Path(path)


def damaged(path: FilePath, cause: Exception) -> ValueError:
    return ValueError(f"{path}: the file is incomplete or damaged ({cause})")


def _compressor(path: FilePath) -> Any:
    """The module for the suffix, if any. Python is often built without one of them."""
    name = _COMPRESSORS.get(as_path(path).suffix.lower())
    try:
        return name and import_module(name)
    except ImportError as error:
        raise ValueError(
            f"{path}: this Python was built without {name} ({error}). Use a plain or .gz file"
        ) from None


def decode(data: bytes, encoding: str | None = None) -> str:
    """A byte that is not text becomes a lone surrogate, for the reader to skip or report."""
    return data.decode(encoding or json.detect_encoding(data), "surrogateescape")


def as_utf8(text: str) -> bytes:
    """For the compiled parsers. A byte that was not text is as it was in the file."""
    return text.encode(errors="surrogateescape")


def first_undecoded(text: str) -> int | None:
    """The number of the first line with a byte that `decode` could not read."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        before = text[: error.start].encode()
        return line_number(before, len(before))
    return None


def read_string(path: FilePath, encoding: str | None = None) -> str:
    """The file, decompressed by its suffix, and decoded."""
    data, compressor = as_path(path).read_bytes(), _compressor(path)
    try:
        data = compressor.decompress(data) if compressor else data
    except MemoryError:
        raise
    except (
        Exception
    ) as error:  # Each module has errors of its own, with no common base.
        raise damaged(path, error) from None
    try:
        return decode(data, encoding)
    except LookupError:
        raise ValueError(f"{encoding!r} is not the name of an encoding") from None
    except UnicodeError as error:
        raise damaged(path, error) from None


def read_text(path: FilePath) -> bytes:
    """`read_string`, as UTF-8."""
    return as_utf8(read_string(path))


def line_number(text: bytes, offset: int) -> int:
    breaks = text.count(b"\n", 0, offset) + text.count(b"\r", 0, offset)
    return 1 + breaks - text.count(b"\r\n", 0, offset)


def _is_stream(path: Path) -> bool:
    """A device or a pipe; or standard output, even if the shell sent that to a file."""
    inherited = re.match(
        r"/dev/(stdout|stderr|fd/)|/proc/self/fd/", os.path.abspath(path)
    )
    return bool(inherited) or (path.exists() and not path.is_file())


def check_writable(path: FilePath, keep: Iterable[FilePath] = ()) -> None:
    """Fail before long work if `path` cannot be written, or is one of the files to `keep`."""
    target = as_path(path)
    if target.is_file() and any(
        os.path.exists(each) and target.samefile(each) for each in keep
    ):
        raise ValueError(
            f"{path} is an input, and would be lost: write to another file"
        )
    if target.is_dir():
        raise ValueError(f"{path} is a folder")
    if not _is_stream(target) and not os.access(target.resolve().parent, os.W_OK):
        raise ValueError(f"cannot write {path}: its folder is missing or read-only")


@contextmanager
def write_atomically(path: FilePath) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only when the block has finished."""
    given = as_path(path)
    if _is_stream(given):
        # It is opened to append, where a writer that seeks back would write in vain.
        with given.open("ab") as stream, tempfile.TemporaryFile() as file:
            yield file
            file.seek(0)
            shutil.copyfileobj(file, stream)
        return
    target = given.resolve()  # Replace what a link points to, not the link.
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(given)
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def write_text(path: FilePath) -> Iterator[IO[bytes]]:
    """As `write_atomically`, and compressed by the suffix."""
    compressor = _compressor(path)
    with write_atomically(path) as raw:
        if compressor is None:
            yield raw
            return
        file: Any
        if compressor is gzip:  # Its header would hold the draft's name, and the time.
            file = gzip.GzipFile("", "wb", fileobj=raw, mtime=0)
        else:
            file = compressor.open(raw, "wb")
        with file:
            yield file

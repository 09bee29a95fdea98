"""Models as a zip of JSON and `.npy` arrays, which loads without running code.

`model.json` holds the format version and one encoded value. JSON's own scalars and
lists stand for themselves; anything else is an object with one tag, as `_Writer`
lists them.
"""

from __future__ import annotations

import json
import math
import struct
import zipfile
import zlib
from tokenize import TokenError
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._core.docstrings import documented
from .._core.migrations import FORMAT_VERSION
from .._core.sparse_arrays import as_matrix, in_layout
from .._core.stored import PUBLIC_NAMES, Stored, UnknownFormatError, blank, check_format
from .._core.validation import check_compressed
from .files import FilePath, as_path, damaged, write_atomically

_MANIFEST = "model.json"
_MAGIC = b"PK"  # Of any zip file.
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, struct.error, TokenError, SyntaxError),
    *(ValueError, TypeError, LookupError, AttributeError, OverflowError),
    *(EOFError, OSError, RuntimeError, MemoryError),
)


class _Writer:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive

    def store(self, array: Any) -> str:
        name = f"{len(self.archive.filelist)}.npy"
        with self.archive.open(name, "w", force_zip64=True) as file:
            np.lib.format.write_array(file, np.asarray(array), allow_pickle=False)
        return name

    def encode(self, value: Any, where: str) -> Any:
        def each(values: Any) -> list[Any]:
            return [self.encode(item, where) for item in values]

        if isinstance(value, np.generic):
            return {"scalar": self.store(value)}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return each(value)
        if isinstance(value, tuple):
            return {"tuple": each(value)}
        if isinstance(value, slice | range):
            return {type(value).__name__: each([value.start, value.stop, value.step])}
        if isinstance(value, dict):
            pairs = [
                [self.encode(key, where), self.encode(item, f"{where}.{key}")]
                for key, item in value.items()
            ]
            return {"dict": pairs}
        if isinstance(value, np.ndarray):
            if value.dtype.hasobject:
                return {"objects": [list(value.shape), each(value.flat)]}
            return {"array": self.store(value)}
        if sp.issparse(value):
            X = value if value.format == "csc" else value.tocsr()
            return {X.format: each([X.shape, X.data, X.indices, X.indptr])}
        if isinstance(value, np.random.RandomState):
            return {"random_state": self.encode(value.get_state(legacy=False), where)}
        if isinstance(value, np.random.Generator):
            return {"generator": self.encode(value.bit_generator.state, where)}
        if type(value) in PUBLIC_NAMES:
            attributes = self.encode(value.__getstate__()["attributes"], where)
            return {"instance": [PUBLIC_NAMES[type(value)], attributes]}
        raise ValueError(
            f"cannot save {where}, of type {type(value).__name__}: an archive holds "
            "no code. Use pickle for it"
        )


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, version: int) -> None:
        self.archive, self.version = archive, version

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((tag, body),) = value.items()
        body = self.decode(body)
        match tag:
            case "array" | "scalar":
                with self.archive.open(body) as file:
                    array = np.lib.format.read_array(file, allow_pickle=False)
                    file.read()  # The checksum is compared at the end.
                array = array.astype(array.dtype.newbyteorder("="), copy=False)
                return array if tag == "array" else array[()]
            case "float" | "tuple" | "dict":
                return {"float": float, "tuple": tuple, "dict": dict}[tag](body)
            case "slice" | "range":
                return {"slice": slice, "range": range}[tag](*body)
            case "objects":
                return np.fromiter(body[1], object).reshape(body[0])
            case "csr" | "csc":
                X = in_layout(tag, tuple(body[1:]), body[0])
                check_compressed(X, "an array")
                return as_matrix(X)
            case "random_state" | "generator" if (
                body["bit_generator"] in _BIT_GENERATORS
            ):
                bits = getattr(np.random, body["bit_generator"])()
                if tag == "generator":
                    bits.state = body
                    return np.random.Generator(bits)
                legacy = np.random.RandomState(bits)
                legacy.set_state(body)
                return legacy
            case "instance":
                instance = blank(body[0])
                instance.__setstate__({"format": self.version, "attributes": body[1]})
                return instance
        raise ValueError(f"unknown entry {tag!r}")


@documented
def save(model: Stored, path: FilePath) -> None:
    """Write any ksparse model or kernel, fitted or not, to a versioned archive.

    Parameters
    ----------
    model : estimator or Kernel
        It may hold no callable, and no object of a class that is not ksparse's.
    path
        The archive, which is replaced only once the new one is whole.

    Examples
    --------
    >>> import ksparse
    >>> ksparse.io.save(ksparse.Lasso(0.5), "model.ksparse")
    >>> ksparse.io.load("model.ksparse")
    Lasso(alpha=0.5)
    """
    if type(model) not in PUBLIC_NAMES:
        raise ValueError(
            f"model must be one of ksparse's own classes, got {type(model).__name__}. "
            "Use pickle for it"
        )
    with write_atomically(path) as file, zipfile.ZipFile(file, "w") as archive:
        encoded = _Writer(archive).encode(model, "model")
        manifest = {"format": FORMAT_VERSION, "model": encoded}
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest))


def is_archive(path: FilePath) -> bool:
    """Whether it starts as one, whole or not. A pipe is not, and is left unread."""
    if not as_path(path).is_file():
        return False
    with as_path(path).open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


@documented
def load(path: FilePath) -> Any:
    """Read what `save` wrote, in this or any earlier release. Loading runs no code.

    Parameters
    ----------
    path
        The archive.

    Returns
    -------
    estimator or Kernel

    Examples
    --------
    >>> import ksparse
    >>> ksparse.io.save(ksparse.SVC().fit([[0], [1]], [3, 7]), "model.ksparse")
    >>> print(ksparse.io.load("model.ksparse").predict([[0.9]]))
    [7]
    """
    with as_path(path).open("rb") as file:
        start = file.read(8)
        if not start.startswith(_MAGIC[: len(start)]):
            hint = ": use load_libsvm" if start == b"svm_type" else ""
            raise ValueError(f"{path}: this is not a ksparse archive{hint}")
        try:
            with zipfile.ZipFile(file) as archive:
                manifest = json.loads(archive.read(_MANIFEST))
                check_format(manifest["format"])
                return _Reader(archive, manifest["format"]).decode(manifest["model"])
        except UnknownFormatError as error:
            raise ValueError(f"{path}: {error}") from None
        except _DAMAGE as error:
            raise damaged(path, error) from None

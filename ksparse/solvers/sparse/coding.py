"""Sparse codes of many signals against one dictionary."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Array, Floats, Indices, Mask, Matrix
from ..._core.columns import compressed
from ..._core.progress import Progress
from ..._core.sparse_arrays import csc, csr
from ..._core.threads import checkpoint, map_tasks, slices, team_of
from ..linalg.least_squares import LARGEST_FACTOR
from .compiled import _pursuit
from .working_set import Weighting

LARGEST_GRAM = 8192  # Atoms. Their Gram matrix then takes 512 MB.
# A signal needs only the columns of the Gram matrix for the atoms that it uses. The whole
# matrix comes so many times faster than that, column for column.
_GRAM_RATE = 7
# Signals. With so many, the first is coded to see how many atoms it uses.
_FEWEST_TO_PROBE = 3
# Multiplications, below which the Gram matrix is formed on one thread. Once woken,
# BLAS's threads poll for a while, on the cores that ours need.
_THREADED_GRAM = 2e9
CORRELATIONS_A_TASK = 1 << 17  # Entries: 1 MB, which stays in the L2 cache.
_UNGUARDED = 200_000  # Multiplications. So few wake no thread of BLAS.
# Rough nanoseconds: to hand a task to a thread, and to code a signal, for each atom and beside.
_A_TASK, _AN_ATOM, _A_SIGNAL = 400_000, 40, 300
_LEAST_TASK = 16  # Signals, for BLAS to reach its rate.


@dataclass(frozen=True)
class Coder:
    """How each signal is coded."""

    method: str  # "lasso", "lar", "simplex", or one of the greedy methods.
    weighting: Weighting
    ridge: float
    max_steps: int


@dataclass(frozen=True)
class _CodingJob:
    X: Matrix
    mask: Mask | None
    limits: Floats
    atoms: Floats  # One a column.
    G: Floats | None  # The atoms' Gram matrix, if it repays forming.
    coder: Coder
    weights: Floats | None  # A row for each signal, in place of the coder's.


class _Codes(NamedTuple):
    """CSR arrays, and for each signal whether it ran out of steps, and its doubts."""

    values: Floats
    indices: Indices
    starts: Indices
    short: Array
    doubts: Array

    def matrix(self, n_atoms: int, by_column: bool = False) -> Matrix:
        layout, shape = "csr", (len(self.short), n_atoms)
        if by_column:
            layout, shape = "csc", shape[::-1]
        return compressed(layout, self.values, self.indices, self.starts, shape)


def _joined(parts: Sequence[_Codes]) -> _Codes:
    if len(parts) == 1:
        return parts[0]
    values, indices, _, short, doubts = map(np.concatenate, zip(*parts, strict=True))
    sizes = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
    return _Codes(values, indices, sizes.cumsum(), short, doubts)


def dense_signals(X: Matrix, mask: Mask | None) -> Floats:
    """X as a float64 array, with zeros where it is not observed."""
    X = np.asarray(X.toarray() if sp.issparse(X) else X, float, order="C")
    return X if mask is None else np.where(mask, X, 0)


def check_energies(X: Matrix, energies: Floats) -> None:
    """Refuse signals whose squared norms have overflowed or underflowed."""
    has_faint = energies[energies.argmin()] < 1e-280 and abs(X[energies < 1e-280]).max()
    if has_faint or not energies[energies.argmax()] < 1e300:
        raise ValueError("X is too large or too small to square: scale X")


def _encode_part(job: _CodingJob, part: slice) -> _Codes:
    checkpoint()
    X, coder, n_features = job.X[part], job.coder, len(job.atoms)
    is_sparse = not isinstance(X, np.ndarray) and job.mask is None
    mask = None if job.mask is None else job.mask[part]
    if not is_sparse:
        X = dense_signals(X, mask)
    gram = (
        _pursuit.GramOfAtoms(job.atoms) if job.G is None else _pursuit.GramMatrix(job.G)
    )
    if mask is not None:
        diagonals = mask @ job.atoms**2
    elif job.G is None:
        diagonals = np.einsum("ij,ij->j", job.atoms, job.atoms)[None]
    else:
        diagonals = job.G.diagonal()[None].copy()
    energies = (
        X.multiply(X) @ np.ones(n_features)
        if is_sparse
        else np.einsum("ij,ij->i", X, X)
    )
    check_energies(X, energies)
    limits = np.ascontiguousarray(job.limits[part])
    signals = X @ job.atoms, energies, diagonals, np.sqrt(diagonals), limits
    masks = None if mask is None else mask.view(np.uint8)
    weights = None if job.weights is None else job.weights[part]
    codes = _pursue(gram, coder, job.atoms.shape, signals, masks, weights)
    if not (np.count_nonzero(codes.doubts) and _suits_exact_atoms(job)):
        return codes
    # The Gram matrix was too coarse for these, so they are coded without it.
    rows, n = np.flatnonzero(codes.doubts), len(energies)
    sizes = np.linalg.norm(job.atoms, axis=0)
    atoms = _pursuit.ExactAtoms(job.atoms, sizes, coder.ridge > 0)
    # Without masks, all the signals share one row of diagonals and of norms.
    theirs = [each[rows] if len(each) == n else each for each in signals]
    masks = None if masks is None else masks[rows]
    weights = None if weights is None else weights[rows]
    again = _pursue(atoms, coder, job.atoms.shape, theirs, masks, weights)
    order, both = np.arange(n), _joined([codes, again])
    order[rows] = n + np.arange(len(rows))
    kept = both.matrix(len(sizes))[order]
    return _Codes(
        kept.data, kept.indices, kept.indptr, both.short[order], both.doubts[order]
    )


def _suits_exact_atoms(job: _CodingJob) -> bool:
    return not job.coder.ridge or job.atoms.shape[1] <= LARGEST_FACTOR


def _pursue(
    gram: _pursuit.GramMatrix,
    coder: Coder,
    shape: tuple[int, ...],
    signals: Sequence[Floats],
    masks: Array | None,
    weights: Floats | None,
) -> _Codes:
    """By `Pursuit.encode`, whose first arguments are `signals`."""
    n_features, n_atoms = shape
    solver: _pursuit.Pursuit
    if coder.method in ("lasso", "lar"):
        shared, positive = coder.weighting.weights, coder.weighting.positive
        solver = _pursuit.Homotopy(
            gram, n_features, shared, coder.ridge, positive, coder.method == "lasso"
        )
    elif coder.method == "simplex":
        solver = _pursuit.Simplex(gram, n_atoms, n_features)
    else:
        solver = _pursuit.Greedy(gram, n_atoms, n_features, coder.method)
    solver.max_steps = coder.max_steps
    C, energies, diagonals, norms, limits = signals
    (values, indices, starts, _, _), flags = solver.encode(
        C, energies, diagonals, norms, limits, masks, weights, checkpoint
    )
    return _Codes(values, indices, starts, *flags)


def _repays_gram(job: _CodingJob) -> bool:
    n, n_atoms = job.X.shape[0], job.atoms.shape[1]
    if job.mask is not None or n_atoms > LARGEST_GRAM:
        return False
    if n_atoms <= _GRAM_RATE * n or n < _FEWEST_TO_PROBE:
        return n_atoms <= _GRAM_RATE * n
    with team_of(1):
        n_used = len(_encode_part(job, slice(0, 1)).values)
    return n_atoms <= _GRAM_RATE * n * n_used


def gram_of(atoms: Floats) -> Floats:
    G = _pursuit.aligned_zeros(atoms.shape[1], atoms.shape[1])
    with team_of(1) if len(G) * atoms.size < _THREADED_GRAM else nullcontext():
        return np.matmul(atoms.T, atoms, out=G)


def encode(
    X: Matrix,
    dictionary: Floats,
    mask: Mask | None,
    limits: Floats,
    coder: Coder,
    n_threads: int,
    verbose: bool | int = False,
    weights: Floats | None = None,
    by_column: bool = False,
) -> tuple[Matrix, int, int]:
    """CSR codes for the rows of X, and how many fell short: of steps, and of digits.

    A row of `limits` is a signal's min_level, max_norm, max_rss and max_size. A row of
    `weights` is its atoms' weights in the l1 norm. `by_column` gives the codes' transpose.
    """
    n, n_atoms, atoms = X.shape[0], len(dictionary), np.ascontiguousarray(dictionary.T)
    if not n:
        return (
            (csc((n_atoms, 0)) if by_column else csr((0, n_atoms))),
            0,
            0,
        )
    job = _CodingJob(X, mask, limits, atoms, None, coder, weights)
    if _repays_gram(job):
        job = replace(job, G=gram_of(atoms))
    width = n_atoms if sp.issparse(X) and mask is None else max(dictionary.shape)
    least = max(_LEAST_TASK, _A_TASK // (_A_SIGNAL + _AN_ATOM * n_atoms))
    size = min(1 + CORRELATIONS_A_TASK // width, max(least, -(-n // n_threads)))
    if n * atoms.size < _UNGUARDED and n <= size and not verbose:
        codes = _encode_part(job, slice(0, n))
    else:
        parts = slices(n, size)
        with Progress("sparse_encode", len(parts), verbose) as progress:
            codes = _joined(map_tasks(_encode_part, job, parts, n_threads, progress))
    n_short, n_blind = np.count_nonzero(codes.short), np.count_nonzero(codes.doubts > 1)
    return codes.matrix(n_atoms, by_column), int(n_short), int(n_blind)

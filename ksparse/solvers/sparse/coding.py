"""Sparse codes of many signals against one dictionary."""

from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Mask, Matrix
from ..._core.progress import Progress
from ..._core.threads import checkpoint, map_tasks, slices, team_of
from .compiled import _pursuit
from .working_set import Weighting

_LARGEST_GRAM = 8192  # Atoms. Their Gram matrix then takes 512 MB.
# A signal needs only the columns of the Gram matrix for the atoms that it uses. So the
# whole is formed for up to this many atoms, and that many more for each signal.
_CHEAP_GRAM, _ATOMS_A_SIGNAL = 256, 100
# Multiplications, below which the Gram matrix is formed on one thread. Once woken,
# BLAS's threads poll for a while, on the cores that ours need.
_THREADED_GRAM = 2e9
_CORRELATIONS_A_TASK = 1 << 17  # Entries: 1 MB, which stays in the L2 cache.
_LEAST_TASK = 16  # Signals. Fewer do not repay the hand-over to a thread.


@dataclass(frozen=True)
class Coder:
    """How each signal is coded."""

    method: str  # "lasso", "lar", or one of the greedy methods.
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


def dense_signals(X: Matrix, mask: Mask | None) -> Floats:
    """X as a float64 array, with zeros where it is not observed."""
    X = np.asarray(X.toarray() if sp.issparse(X) else X, float, order="C")
    return X if mask is None else np.where(mask, X, 0)


def _encode_part(job: _CodingJob, part: slice) -> tuple[Matrix, int]:
    checkpoint()
    X, coder, (n_features, n_atoms) = job.X[part], job.coder, job.atoms.shape
    mask = None if job.mask is None else job.mask[part]
    if mask is not None or not sp.issparse(X):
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
    if sp.issparse(X):
        energies = X.multiply(X) @ np.ones(n_features)
    else:
        energies = np.einsum("ij,ij->i", X, X)
    faint = energies < 1e-280
    if not energies.max() < 1e300 or (faint.any() and abs(X[faint]).max()):
        raise ValueError("X is too large or too small to square: scale X")
    solver: _pursuit.Pursuit
    if coder.method in ("lasso", "lar"):
        weights, positive = coder.weighting.weights, coder.weighting.positive
        solver = _pursuit.Homotopy(
            gram, n_features, weights, coder.ridge, positive, coder.method == "lasso"
        )
    else:
        solver = _pursuit.Greedy(gram, n_atoms, n_features, coder.method)
    solver.max_steps = coder.max_steps
    (values, indices, starts, _, _), n_short = solver.encode(
        X @ job.atoms,
        energies,
        diagonals,
        np.sqrt(diagonals),
        np.ascontiguousarray(job.limits[part]),
        None if mask is None else mask.view(np.uint8),
        checkpoint,
    )
    codes = sp.csr_matrix((values.copy(), indices, starts), (X.shape[0], n_atoms))
    codes.sort_indices()
    return codes, n_short


def encode(
    X: Matrix,
    dictionary: Floats,
    mask: Mask | None,
    limits: Floats,
    coder: Coder,
    n_threads: int,
    verbose: bool | int = False,
) -> tuple[Matrix, int]:
    """CSR codes for the rows of X, and the number of rows that ran out of steps.

    A row of `limits` is a signal's min_level, max_norm, max_rss and max_size.
    """
    n, n_atoms = X.shape[0], len(dictionary)
    G, most = None, min(_LARGEST_GRAM, _CHEAP_GRAM + _ATOMS_A_SIGNAL * n)
    if mask is None and n_atoms <= most:
        G = _pursuit.aligned_zeros(n_atoms, n_atoms)
        with (
            team_of(1) if n_atoms * dictionary.size < _THREADED_GRAM else nullcontext()
        ):
            np.matmul(dictionary, dictionary.T, out=G)
    job = _CodingJob(X, mask, limits, np.ascontiguousarray(dictionary.T), G, coder)
    width = n_atoms if sp.issparse(X) and mask is None else max(dictionary.shape)
    size = min(1 + _CORRELATIONS_A_TASK // width, max(_LEAST_TASK, -(-n // n_threads)))
    parts = slices(n, size)
    with Progress("sparse_encode", len(parts), verbose) as progress:
        results = map_tasks(_encode_part, job, parts, n_threads, progress)
    codes, n_short = zip(*results, strict=True)
    return sp.vstack(codes, format="csr"), sum(n_short)

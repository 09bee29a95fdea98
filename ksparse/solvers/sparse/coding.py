"""Sparse codes of many signals against one dictionary."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Array, Floats, Mask, Matrix
from ..._core.progress import Progress
from ..._core.threads import checkpoint, map_tasks, slices, team_of
from ..linalg.least_squares import LARGEST_FACTOR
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


def _encode_part(job: _CodingJob, part: slice) -> tuple[Matrix, int, int]:
    checkpoint()
    X, coder, n_features = job.X[part], job.coder, len(job.atoms)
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
    limits = np.ascontiguousarray(job.limits[part])
    signals = X @ job.atoms, energies, diagonals, np.sqrt(diagonals), limits
    masks = None if mask is None else mask.view(np.uint8)
    codes, (short, doubts) = _pursue(gram, coder, job.atoms.shape, signals, masks)
    if (rows := np.flatnonzero(doubts)).size and _suits_exact_atoms(job):
        # The Gram matrix was too coarse for these, so they are coded without it.
        sizes = np.linalg.norm(job.atoms, axis=0)
        atoms = _pursuit.ExactAtoms(job.atoms, sizes, coder.ridge > 0)
        # Without masks, all the signals share one row of diagonals and of norms.
        theirs = [each[rows] if len(each) == len(doubts) else each for each in signals]
        masks = None if masks is None else masks[rows]
        again, flags = _pursue(atoms, coder, job.atoms.shape, theirs, masks)
        order = np.arange(len(doubts))
        order[rows] = len(doubts) + np.arange(len(rows))
        codes = sp.vstack([codes, again], "csr")[order]
        short[rows], doubts[rows] = flags
    codes.sort_indices()
    return codes, int(np.count_nonzero(short)), int(np.count_nonzero(doubts > 1))


def _suits_exact_atoms(job: _CodingJob) -> bool:
    return not job.coder.ridge or job.atoms.shape[1] <= LARGEST_FACTOR


def _pursue(
    gram: _pursuit.GramMatrix,
    coder: Coder,
    shape: tuple[int, ...],
    signals: Sequence[Floats],
    masks: Array | None,
) -> tuple[Matrix, Array]:
    """The codes and the flags of `Pursuit.encode`, whose first arguments are `signals`."""
    n_features, n_atoms = shape
    solver: _pursuit.Pursuit
    if coder.method in ("lasso", "lar"):
        weights, positive = coder.weighting.weights, coder.weighting.positive
        solver = _pursuit.Homotopy(
            gram, n_features, weights, coder.ridge, positive, coder.method == "lasso"
        )
    else:
        solver = _pursuit.Greedy(gram, n_atoms, n_features, coder.method)
    solver.max_steps = coder.max_steps
    C, energies, diagonals, norms, limits = signals
    (values, indices, starts, _, _), flags = solver.encode(
        C, energies, diagonals, norms, limits, masks, checkpoint
    )
    return sp.csr_matrix((values.copy(), indices, starts), (len(C), n_atoms)), flags


def encode(
    X: Matrix,
    dictionary: Floats,
    mask: Mask | None,
    limits: Floats,
    coder: Coder,
    n_threads: int,
    verbose: bool | int = False,
) -> tuple[Matrix, int, int]:
    """CSR codes for the rows of X, and how many fell short: of steps, and of digits.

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
    codes, n_short, n_blind = zip(*results, strict=True)
    return sp.vstack(codes, format="csr"), sum(n_short), sum(n_blind)

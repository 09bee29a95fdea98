"""Sparse codes of signals in a given dictionary."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from .._core.aliases import ArrayLike, Floats, Mask, Matrix, SamplesLike
from .._core.arguments import check_choice, check_flags, check_integer, check_real
from .._core.docstrings import documented
from .._core.exceptions import warn_stopped_short
from .._core.machine import require_memory, thread_count
from .._core.sparse_arrays import as_matrix, csr
from .._core.threads import slices
from .._core.validation import check_finite, check_matrix, check_weights, result_type
from ..solvers.sparse.coding import Coder, encode
from ..solvers.sparse.working_set import Weighting
from ..solvers.stopping import UNLIMITED

ALGORITHMS = {
    "lasso_lars": "lasso",
    "lasso_cd": "lasso",
    "lars": "lar",
    "omp": "omp",
    "forward": "forward",
    "threshold": "threshold",
}
_CODES_AT_ONCE = 1 << 20  # Entries that are dense on the way to a sparse output.


def check_signals(X: Any, mask: Any) -> tuple[Matrix, Mask | None]:
    """Check the signals and their mask. X need only be finite where `mask` is True."""
    X = check_matrix(X, finite=mask is None)
    if mask is None:
        return X, None
    mask = np.asarray(mask)
    if mask.shape != X.shape or not (mask.dtype == bool or np.isin(mask, (0, 1)).all()):
        raise ValueError(
            f"mask must hold True or False for each entry of X, shape {X.shape}"
        )
    mask = np.ascontiguousarray(mask, bool)
    if not sp.issparse(X):
        check_finite(X[mask], "X")
    return X, mask


def _limits(
    method: str,
    n: int,
    shape: tuple[int, ...],
    size: Any,
    alpha: Any,
    max_norm: Any,
    max_residual: Any,
    atom_cost: Any,
) -> Floats:
    """Each signal's min_level, max_norm, max_rss and max_size."""
    if max_norm is not None and method != "lasso":
        raise ValueError("max_norm needs algorithm='lasso_lars'")
    constrained = any(x is not None for x in (max_norm, max_residual, atom_cost))
    limits = np.tile([0, np.inf, 0, shape[0] + 1], (n, 1))
    if max_norm is not None:
        limits[:, 1] = check_weights(max_norm, "max_norm", n, "signal")
    if max_residual is not None:
        limits[:, 2] = check_weights(max_residual, "max_residual", n, "signal")
    if atom_cost is not None:
        limits[:, 0] = check_weights(atom_cost, "atom_cost", n, "signal")
    if method == "lasso":
        if alpha is None:
            alpha = 0.0 if constrained else 1.0
        limits[:, 0] = check_weights(alpha, "alpha", n, "signal")
    elif size is not None:
        limits[:, 3] = check_integer("n_nonzero_coefs", size, 1)
    elif not constrained:
        limits[:, 3] = max(1, shape[1] // 10)
    return limits


def _threshold(
    X: Matrix, D: Floats, mask: Mask | None, levels: Floats, positive: bool
) -> Floats:
    if mask is not None:
        X = X.multiply(mask) if sp.issparse(X) else np.where(mask, X, 0)
    with np.errstate(over="ignore", invalid="ignore"):
        c = X @ D.T
    if not np.isfinite(c).all():
        raise ValueError("X is too large to multiply by dictionary: scale X")
    c -= np.clip(c, -np.inf if positive else -levels, levels)
    return c


@documented
def sparse_encode(
    X: SamplesLike,
    dictionary: ArrayLike,
    *,
    algorithm: str = "lasso_lars",
    alpha: float | ArrayLike | None = None,
    n_nonzero_coefs: int | None = None,
    max_norm: float | ArrayLike | None = None,
    max_residual: float | ArrayLike | None = None,
    atom_cost: float | ArrayLike | None = None,
    ridge: float = 0.0,
    positive: bool = False,
    mask: ArrayLike | None = None,
    sparse_output: bool = False,
    max_iter: int = 1000,
    n_jobs: int | None = None,
    verbose: bool | int = 0,
    gram: ArrayLike | None = None,
    cov: ArrayLike | None = None,
    copy_cov: bool = True,
    init: ArrayLike | None = None,
    check_input: bool = True,
) -> Matrix:
    """A code a for each row x of X, so that x is near a @ dictionary.

    Parameters
    ----------
    algorithm : str
        "lasso_lars" (or "lasso_cd") minimises |x - a D|^2 / 2 + alpha |a|_1 + ridge |a|^2 /
        2 exactly, by homotopy. "omp", "forward" and "lars" take up to `n_nonzero_coefs`
        atoms, by default a tenth of the features; see `GreedyRegressor`. "threshold"
        shrinks the correlations by alpha.
    alpha : float, array-like or None
        1 by default, or 0 beside `max_norm` or `max_residual`.
    max_norm, max_residual : float, array-like or None
        Stop where |a|_1 or |x - a D|^2 reaches this. These and `alpha` may have one value
        for each signal.
    atom_cost : float, array-like or None
        "omp" and "forward" stop when the next atom would lower |x - a D|^2 / 2 by no more
        than this, which is an l0 penalty. One value, or one for each signal.
    mask : array-like of bool, of X's shape, or None
        True where X is observed. Other entries are ignored, and may be NaN.
    sparse_output : bool
        Return a CSR matrix.
    max_iter
        The most knots of a signal's Lasso path.
    X
        The signals.
    dictionary : array-like of shape (n_atoms, n_features)
        The atoms D, in rows.
    n_nonzero_coefs : int or None
        The most atoms in a code.
    ridge : float
        The strength of the Lasso's squared l2 penalty.
    gram, cov, init : array-like or None
        Accepted for scikit-learn's sake.
    copy_cov, check_input : bool
        Accepted for scikit-learn's sake.

    Returns
    -------
    codes : ndarray or csr_matrix of shape (n_samples, n_atoms)

    References
    ----------
    Efron, Hastie, Johnstone and Tibshirani (2004), Least angle regression, Ann. Stat.
    32(2).

    Pati, Rezaiifar and Krishnaprasad (1993), Orthogonal matching pursuit, Asilomar
    Conference on Signals, Systems and Computers.

    Examples
    --------
    >>> import ksparse
    >>> print(ksparse.sparse_encode([[3, 0.5]], [[1, 0], [0, 1]], alpha=1))
    [[2. 0.]]
    """
    check_flags(positive=positive, sparse_output=sparse_output)
    method = ALGORITHMS[check_choice("algorithm", algorithm, ALGORITHMS)]
    if positive and method not in ("lasso", "threshold"):
        raise ValueError(f"positive is not supported with algorithm={algorithm!r}")
    if check_real("ridge", ridge, at_least=0) and method not in ("lasso", "lar"):
        raise ValueError(f"ridge is not supported with algorithm={algorithm!r}")
    if atom_cost is not None and method not in ("omp", "forward"):
        raise ValueError(f"atom_cost is not supported with algorithm={algorithm!r}")
    dtype = np.result_type(result_type(X), result_type(dictionary))
    D = check_matrix(dictionary, "dictionary", sparse=None, keep_float32=False)
    if (largest := np.abs(D).max()) > 1e140 or 0 < largest < 1e-140:
        raise ValueError("dictionary is too large or too small to square: scale it")
    X, mask = check_signals(X, mask)
    if X.shape[1] != D.shape[1]:
        raise ValueError(f"X has {X.shape[1]} features but dictionary has {D.shape[1]}")
    n = X.shape[0]
    if not sparse_output:
        require_memory(
            n * len(D) * dtype.itemsize, "the codes", "use sparse_output=True"
        )
    if method == "threshold":
        if max_norm is not None or max_residual is not None:
            raise ValueError(
                "max_norm and max_residual are not supported with algorithm='threshold'"
            )
        levels = check_weights(alpha, "alpha", n, "signal")[:, None]

        def codes_of(rows: slice) -> Floats:
            seen = None if mask is None else mask[rows]
            codes = _threshold(X[rows], D, seen, levels[rows], positive)
            return codes.astype(dtype, copy=False)

        if not sparse_output:
            return codes_of(slice(None))
        parts = slices(n, 1 + _CODES_AT_ONCE // len(D))
        return sp.vstack([csr(codes_of(rows)) for rows in parts], "csr")

    limits = _limits(
        method, n, D.shape, n_nonzero_coefs, alpha, max_norm, max_residual, atom_cost
    )
    max_steps = (
        check_integer("max_iter", max_iter, 0) if method == "lasso" else UNLIMITED
    )
    coder = Coder(method, Weighting(np.ones(len(D)), bool(positive)), ridge, max_steps)
    codes, n_short, n_blind = encode(
        X, D, mask, limits, coder, thread_count(n_jobs), verbose
    )
    if n_short:
        warn_stopped_short("sparse_encode", f"on {n_short} signals", "raise max_iter")
    elif n_blind:
        cause = "the atoms are too nearly dependent for float64 to tell them apart"
        warn_stopped_short("sparse_encode", f"on {n_blind} signals", cause)
    codes = codes.astype(dtype, copy=False)
    return as_matrix(codes) if sparse_output else codes.toarray()

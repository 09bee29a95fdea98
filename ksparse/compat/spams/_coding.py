"""Sparse codes, as CSC matrices with a row for each atom."""

from typing import Any

import numpy as np

from ..._core.aliases import Floats, Mask, Matrix
from ..._core.arguments import check_integer, check_real
from ..._core.machine import thread_count
from ..._core.validation import check_finite, check_weights, result_type
from ...models.linear.greedy import GreedyRegressor
from ...models.linear.lars import lars_path
from ...solvers.linalg.least_squares import refit_supports, root_of_gram
from ...solvers.sparse.coding import Coder, encode
from ...solvers.sparse.working_set import Weighting
from ...solvers.stopping import UNLIMITED
from ._arguments import check_shape, columns

_LEVEL, _NORM, _RESIDUAL, _SIZE = range(4)  # The columns of `encode`'s limits.
_LIMIT_OF_MODE = (_NORM, _RESIDUAL, _LEVEL)


def _problem(X: Any, D: Any, finite: bool = True) -> tuple[Floats, Floats]:
    signals, atoms = columns(X, "X", finite=finite), columns(D, "D")
    check_shape("D", atoms.shape, (len(signals), atoms.shape[1]))
    return signals, atoms


def _limits(n: int, mode: int, lambda1: Any) -> Floats:
    limits = np.empty((n, 4))
    limits[:] = 0, np.inf, 0, 2.0**40
    column = _LIMIT_OF_MODE[check_integer("mode", mode, 0, 2)]
    limits[:, column] = check_real("lambda1", lambda1, at_least=0)
    return limits


def _most_steps(L: Any) -> int:
    return UNLIMITED if check_real("L", L) < 0 else check_integer("L", L, 0)


def _lasso_coder(weights: Floats, lambda2: float, pos: bool, steps: int) -> Coder:
    weighting = Weighting(np.ascontiguousarray(weights), bool(pos))
    return Coder("lasso", weighting, check_real("lambda2", lambda2, at_least=0), steps)


def _codes(
    X: Floats,
    D: Floats,
    limits: Floats,
    coder: Coder,
    n_jobs: int,
    mask: Mask | None = None,
    weights: Floats | None = None,
) -> Matrix:
    mask = None if mask is None else np.ascontiguousarray(mask.T)
    weights = None if weights is None else np.ascontiguousarray(weights.T)
    n_threads = thread_count(n_jobs) if X.shape[1] > 1 else 1
    job = X.T, D.T, mask, limits, coder, n_threads
    return encode(*job, weights=weights, by_column=True)[0]


def _in_type_of(X: Any, codes: Matrix) -> Matrix:
    return codes if result_type(X) is np.float64 else codes.astype(np.float32)


def _padded(path: Floats, width: int, dtype: type) -> Floats:
    out: Floats = np.zeros((len(path), max(width, path.shape[1])), dtype, "F")
    out[:, : path.shape[1]] = path
    return out


def lasso(
    X: Any,
    D: Any = None,
    Q: Any = None,
    q: Any = None,
    return_reg_path: bool = False,
    L: int = -1,
    lambda1: float | None = None,
    lambda2: float = 0.0,
    mode: int = 2,
    pos: bool = False,
    ols: bool = False,
    numThreads: int = -1,
    max_length_path: int = -1,
    verbose: bool = False,
    cholesky: bool = False,
) -> Any:
    """With r = |x - D a|^2: mode 0 is min r with |a|_1 <= lambda1; 1 is min |a|_1 with
    r <= lambda1; and 2 is min r / 2 + lambda1 |a|_1 + lambda2 |a|^2 / 2."""
    if D is None and (Q is None or q is None):
        raise ValueError("lasso needs D, or both Q and q")
    if D is not None:
        signals, atoms = _problem(X, D)
        limits = _limits(signals.shape[1], mode, lambda1)
    else:
        whole, gram, products = columns(X, "X"), columns(Q, "Q"), columns(q, "q")
        check_shape("Q", gram.shape, (len(products),) * 2)
        check_shape("q", products.shape, (len(gram), whole.shape[1]))
        atoms, signals = root_of_gram(gram, products)
        limits = _limits(whole.shape[1], mode, lambda1)
        if mode == 1:  # The part of X outside the atoms' span is always left over.
            outside = (whole**2).sum(axis=0) - (signals**2).sum(axis=0)
            limits[:, _RESIDUAL] = np.maximum(0, limits[:, _RESIDUAL] - outside)
    steps = _most_steps(L)
    if max_length_path > 0:
        steps = min(steps, max_length_path - 1)
    coder = _lasso_coder(np.ones(atoms.shape[1]), lambda2, pos, steps)
    dtype = result_type(X)
    codes = _codes(signals, atoms, limits, coder, numThreads)
    codes = _in_type_of(X, refit_supports(codes, atoms, signals) if ols else codes)
    if not return_reg_path:
        return codes
    n, (level, norm, residual, _) = len(atoms), limits[0]
    path = lars_path(
        atoms,
        signals[:, 0],
        alpha_min=level / n,
        max_norm=norm,
        max_residual=residual or None,
        ridge=lambda2 / n,
        positive=bool(pos),
        max_iter=None if steps == UNLIMITED else steps,
    )[2]
    width = 4 * (L if L > 0 else atoms.shape[1])
    return codes, _padded(
        path, max_length_path if max_length_path > 0 else width, dtype
    )


def lassoWeighted(
    X: Any,
    D: Any,
    W: Any,
    L: int = -1,
    lambda1: float | None = None,
    mode: int = 2,
    pos: bool = False,
    numThreads: int = -1,
    verbose: bool = False,
) -> Matrix:
    """`lasso`, with a positive weight in the l1 norm for each atom and signal."""
    (signals, atoms), weights = _problem(X, D), columns(W, "W")
    check_shape("W", weights.shape, (atoms.shape[1], signals.shape[1]))
    if weights.min() <= 0:
        raise ValueError("W must be positive")
    limits = _limits(signals.shape[1], mode, lambda1)
    coder = _lasso_coder(weights[:, 0], 0, pos, _most_steps(L))
    codes = _codes(signals, atoms, limits, coder, numThreads, None, weights)
    return _in_type_of(X, codes)


def lassoMask(
    X: Any,
    D: Any,
    B: Any,
    L: int = -1,
    lambda1: float | None = None,
    lambda2: float = 0.0,
    mode: int = 2,
    pos: bool = False,
    numThreads: int = -1,
    verbose: bool = False,
) -> Matrix:
    """`lasso` on the entries that B marks, with lambda1 times their share in modes 1 and 2."""
    (signals, atoms), mask = _problem(X, D, finite=False), columns(B, "B") != 0
    check_shape("B", mask.shape, signals.shape)
    check_finite(signals := np.where(mask, signals, 0), "X")
    limits = _limits(mask.shape[1], mode, lambda1)
    if mode:
        limits[:, _LIMIT_OF_MODE[mode]] *= mask.sum(axis=0) / len(mask)
    coder = _lasso_coder(np.ones(atoms.shape[1]), lambda2, pos, _most_steps(L))
    codes = _codes(signals, atoms, limits, coder, numThreads, mask)
    return _in_type_of(X, codes)


def omp(
    X: Any,
    D: Any,
    L: Any = None,
    eps: Any = None,
    lambda1: Any = None,
    return_reg_path: bool = False,
    numThreads: int = -1,
) -> Any:
    """Forward selection, to L atoms, a squared residual of eps, or a gain of lambda1 in
    half of that. Each may have a value for each signal."""
    if L is None and eps is None and lambda1 is None:
        raise ValueError("omp needs L, eps or lambda1")
    signals, atoms = _problem(X, D)
    k, n, dtype = atoms.shape[1], signals.shape[1], result_type(X)
    limits = np.empty((n, 4))
    limits[:] = 0, np.inf, 0, k
    stops = {_LEVEL: ("lambda1", lambda1), _RESIDUAL: ("eps", eps), _SIZE: ("L", L)}
    for column, (name, given) in stops.items():
        if isinstance(given, int | float):
            limits[:, column] = check_real(name, given, at_least=0)
        elif given is not None:
            values = np.ravel(given)
            each = values[0] if len(values) == 1 else values
            limits[:, column] = check_weights(each, name, n, "signal")
    limits[:, _SIZE] = np.minimum(limits[:, _SIZE], k)
    coder = Coder("forward", Weighting(np.ones(k)), 0, UNLIMITED)
    codes = _in_type_of(X, _codes(signals, atoms, limits, coder, numThreads))
    if not return_reg_path:
        return codes
    size = int(codes.indptr[1])
    greedy = GreedyRegressor(max(1, size), fit_intercept=False).fit(
        atoms, signals[:, 0]
    )
    return codes, _padded(greedy.coef_path_[:, 1 : size + 1], min(atoms.shape), dtype)


def normalize(A: Any) -> Floats:
    """Columns of unit norm. A zero column stays zero."""
    matrix = columns(A, "A", finite=False)
    squares = np.einsum("ij,ij->j", matrix, matrix)
    if squares.min() > 1e-280 and squares.max() < np.inf:
        return np.asfortranarray(matrix * squares**-0.5, result_type(A))
    check_finite(matrix, "A")
    peaks = np.abs(matrix).max(axis=0)
    matrix = matrix / np.where(peaks > 0, peaks, 1)
    return np.asfortranarray(
        matrix / np.maximum(1, np.linalg.norm(matrix, axis=0)), result_type(A)
    )

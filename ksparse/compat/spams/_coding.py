"""Sparse codes, as CSC matrices with a row for each atom."""

from typing import Any

import numpy as np

from ..._core.aliases import ArrayLike, Floats, Mask, Matrix, MatrixLike
from ..._core.arguments import check_integer, check_real
from ..._core.docstrings import documented
from ..._core.machine import thread_count
from ..._core.sparse_arrays import as_matrix
from ..._core.validation import check_finite, check_weights, result_type
from ...models.linear.greedy import GreedyRegressor
from ...models.linear.lars import lars_path
from ...solvers.linalg.least_squares import refit_supports, root_of_gram
from ...solvers.sparse.coding import Coder, encode
from ...solvers.sparse.working_set import Weighting
from ...solvers.stopping import UNLIMITED
from ._arguments import check_shape, columns, is_empty, signals_and_atoms

_LEVEL, _NORM, _RESIDUAL, _SIZE = range(4)  # The columns of `encode`'s limits.
_LIMIT_OF_MODE = (_NORM, _RESIDUAL, _LEVEL)
_JUST_SHORT = 1 - 1e-13  # Of a knot, so that rounding does not carry a path past it.


def _limits(n: int, mode: int, lambda1: Any, L: Any) -> Floats:
    limits = np.empty((n, 4))
    size = UNLIMITED if check_real("L", L) < 0 else check_integer("L", L, 0)
    limits[:] = 0, np.inf, 0, size
    column = _LIMIT_OF_MODE[check_integer("mode", mode, 0, 2)]
    limits[:, column] = check_real("lambda1", lambda1, at_least=0)
    return limits


def _lasso_coder(
    weights: Floats, lambda2: float, pos: bool, steps: int = UNLIMITED
) -> Coder:
    weighting = Weighting(np.ascontiguousarray(weights), bool(pos))
    return Coder("lasso", weighting, check_real("lambda2", lambda2, at_least=0), steps)


def _like_signals(given: Any, name: str, shape: tuple[int, ...]) -> Floats:
    matrix = np.empty(given.shape) if is_empty(given) else columns(given, name)
    check_shape(name, matrix.shape, shape)
    return matrix


def _masked(X: Any, D: Any, B: Any) -> tuple[Floats, Floats, Mask]:
    signals, atoms = signals_and_atoms(X, D, finite=False)
    mask = _like_signals(B, "B", signals.shape) != 0
    check_finite(signals := np.where(mask, signals, 0), "X")
    return signals, atoms, mask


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
    return as_matrix(
        codes if result_type(X) is np.float64 else codes.astype(np.float32)
    )


def _check_a_first_signal(signals: Floats) -> None:
    if not signals.size:
        raise ValueError("return_reg_path needs a signal, and X has none")


def _padded(path: Floats, width: int, dtype: type) -> Floats:
    out: Floats = np.zeros((len(path), max(width, path.shape[1])), dtype, "F")
    out[:, : path.shape[1]] = path
    return out


@documented
def lasso(
    X: MatrixLike,
    D: MatrixLike | None = None,
    Q: MatrixLike | None = None,
    q: MatrixLike | None = None,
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
    """The Lasso code a of each signal x, by homotopy. With r = |x - D a|^2, the modes are:

    0. min r, with |a|_1 <= lambda1
    1. min |a|_1, with r <= lambda1
    2. min r / 2 + lambda1 |a|_1 + lambda2 |a|^2 / 2

    Parameters
    ----------
    X : array of shape (m, n_signals)
        The signals, one in each column.
    Q, q : arrays of shapes (n_atoms, n_atoms) and (n_atoms, n_signals)
        D'D and D'X, which may stand in for D.
    return_reg_path : bool
        Whether to return the first signal's path too.
    L : int
        The most atoms in a code. -1 is no limit.
    lambda1 : float
        The bound or the strength. It must be given.
    lambda2 : float
        The strength of the ridge.
    mode : {0, 1, 2}
        The problem.
    pos : bool
        Keep the codes non-negative.
    ols : bool
        Refit each code by least squares, on the atoms that it uses.
    max_length_path : int
        The most knots of a path. -1 is no limit.
    verbose, cholesky : bool
        Accepted for SPAMS's sake.

    Returns
    -------
    codes : csc_matrix of shape (n_atoms, n_signals)
    path : ndarray of shape (n_atoms, length), if `return_reg_path`
        The code at each knot, and then zeros.

    References
    ----------
    Efron, Hastie, Johnstone and Tibshirani (2004), Least angle regression, Ann. Stat.
    32(2).

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.compat import spams
    >>> X, D = np.array([[3.0], [1.0]]), np.eye(2)
    >>> spams.lasso(X, D, lambda1=2).toarray().ravel()
    array([1., 0.])
    """
    if D is None and (Q is None or q is None):
        raise ValueError("lasso needs D, or both Q and q")
    if D is not None:
        signals, atoms = signals_and_atoms(X, D)
        limits = _limits(signals.shape[1], mode, lambda1, L)
    else:
        whole, gram, products = columns(X, "X"), columns(Q, "Q"), columns(q, "q")
        check_shape("Q", gram.shape, (len(products),) * 2)
        check_shape("q", products.shape, (len(gram), whole.shape[1]))
        atoms, signals = root_of_gram(gram, products)
        limits = _limits(whole.shape[1], mode, lambda1, L)
        if mode == 1:  # The part of X outside the atoms' span is always left over.
            outside = (whole**2).sum(axis=0) - (signals**2).sum(axis=0)
            limits[:, _RESIDUAL] = np.maximum(0, limits[:, _RESIDUAL] - outside)
    steps = max_length_path - 1 if max_length_path > 0 else UNLIMITED
    coder = _lasso_coder(np.ones(atoms.shape[1]), lambda2, pos, steps)
    dtype = result_type(X)
    shrunk = _codes(signals, atoms, limits, coder, numThreads)
    codes = _in_type_of(X, refit_supports(shrunk, atoms, signals) if ols else shrunk)
    if not return_reg_path:
        return codes
    _check_a_first_signal(signals)
    n, (level, norm, residual, size) = len(atoms), limits[0]
    if shrunk.indptr[1] >= size:  # The norm grows along the path, so it marks that end.
        norm = _JUST_SHORT * abs(shrunk[:, [0]]).sum()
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


@documented
def lassoWeighted(
    X: MatrixLike,
    D: MatrixLike,
    W: MatrixLike,
    L: int = -1,
    lambda1: float | None = None,
    mode: int = 2,
    pos: bool = False,
    numThreads: int = -1,
    verbose: bool = False,
) -> Matrix:
    """`lasso`, with a weight in the l1 norm for each atom and signal.

    The rest is as in `lasso`.

    Parameters
    ----------
    W : array of shape (n_atoms, n_signals)
        The weights, all positive.

    Returns
    -------
    csc_matrix of shape (n_atoms, n_signals)

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.compat import spams
    >>> X, D = np.array([[3.0], [1.0]]), np.eye(2)
    >>> spams.lassoWeighted(X, D, [[1], [0.25]], lambda1=2).toarray().ravel()
    array([1. , 0.5])
    """
    signals, atoms = signals_and_atoms(X, D)
    weights = _like_signals(W, "W", (atoms.shape[1], signals.shape[1]))
    if weights.min(initial=1) <= 0:
        raise ValueError("W must be positive")
    limits = _limits(signals.shape[1], mode, lambda1, L)
    coder = _lasso_coder(np.ones(len(weights)), 0, pos)
    codes = _codes(signals, atoms, limits, coder, numThreads, None, weights)
    return _in_type_of(X, codes)


@documented
def lassoMask(
    X: MatrixLike,
    D: MatrixLike,
    B: MatrixLike,
    L: int = -1,
    lambda1: float | None = None,
    lambda2: float = 0.0,
    mode: int = 2,
    pos: bool = False,
    numThreads: int = -1,
    verbose: bool = False,
) -> Matrix:
    """`lasso` on the entries that B marks, with lambda1 times their share in modes 1 and 2.

    The rest is as in `lasso`.

    Parameters
    ----------
    B : boolean array of shape (m, n_signals)
        True where X is observed. Its other entries may be NaN.

    Returns
    -------
    csc_matrix of shape (n_atoms, n_signals)

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.compat import spams
    >>> X, D = np.array([[3.0], [1.0]]), np.eye(2)
    >>> spams.lassoMask(X, D, [[True], [False]], lambda1=2).toarray().ravel()
    array([2., 0.])
    """
    signals, atoms, mask = _masked(X, D, B)
    limits = _limits(mask.shape[1], mode, lambda1, L)
    if mode:
        limits[:, _LIMIT_OF_MODE[mode]] *= mask.sum(axis=0) / len(mask)
    coder = _lasso_coder(np.ones(atoms.shape[1]), lambda2, pos)
    codes = _codes(signals, atoms, limits, coder, numThreads, mask)
    return _in_type_of(X, codes)


@documented
def cd(
    X: MatrixLike,
    D: MatrixLike,
    A0: MatrixLike,
    lambda1: float | None = None,
    mode: int = 2,
    itermax: int = 100,
    tol: float = 1e-3,
    numThreads: int = -1,
) -> Matrix:
    """Solve `lasso`'s problem, exactly.

    The rest is as in `lasso`.

    Parameters
    ----------
    A0 : sparse matrix of shape (n_atoms, n_signals)
        The start of SPAMS's coordinate descent, which has no effect.
    itermax, tol : number
        Its limits, which have none either.

    Returns
    -------
    csc_matrix of shape (n_atoms, n_signals)

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.compat import spams
    >>> X, D = np.array([[3.0], [1.0]]), np.eye(2)
    >>> spams.cd(X, D, None, lambda1=2).toarray().ravel()
    array([1., 0.])
    """
    return lasso(X, D, lambda1=lambda1, mode=mode, numThreads=numThreads)


def _greedy_limits(n: int, n_atoms: int, L: Any, eps: Any, lambda1: Any) -> Floats:
    if L is None and eps is None and lambda1 is None:
        raise ValueError("omp needs L, eps or lambda1")
    limits = np.empty((n, 4))
    limits[:] = 0, np.inf, 0, n_atoms
    stops = {_LEVEL: ("lambda1", lambda1), _RESIDUAL: ("eps", eps), _SIZE: ("L", L)}
    for column, (name, given) in stops.items():
        if isinstance(given, int | float):
            limits[:, column] = check_real(name, given, at_least=0)
        elif given is not None:
            values = np.ravel(given)
            each = values[0] if len(values) == 1 else values
            limits[:, column] = check_weights(each, name, n, "signal")
    limits[:, _SIZE] = np.minimum(limits[:, _SIZE], n_atoms)
    return limits


def _forward_coder(n_atoms: int) -> Coder:
    return Coder("forward", Weighting(np.ones(n_atoms)), 0, UNLIMITED)


def _greedy_path(atoms: Floats, signal: Floats, codes: Matrix) -> Floats:
    """The steps to the first of the codes."""
    size = int(codes.indptr[1])
    greedy = GreedyRegressor(max(1, size), fit_intercept=False).fit(atoms, signal)
    return _padded(greedy.coef_path_[:, 1 : size + 1], min(atoms.shape), codes.dtype)


@documented
def omp(
    X: MatrixLike,
    D: MatrixLike,
    L: ArrayLike | None = None,
    eps: ArrayLike | None = None,
    lambda1: ArrayLike | None = None,
    return_reg_path: bool = False,
    numThreads: int = -1,
) -> Any:
    """Forward selection: each step takes the atom that most lowers the refitted residual.

    Give at least one of `L`, `eps` and `lambda1`.

    Parameters
    ----------
    X : array of shape (m, n_signals)
        The signals, one in each column.
    L : int, array of shape (n_signals,) or None
        The most atoms in a code.
    eps : float, array of shape (n_signals,) or None
        Stop at this squared residual.
    lambda1 : float, array of shape (n_signals,) or None
        Stop when a step would gain less than this, in half the squared residual.
    return_reg_path : bool
        Whether to return the first signal's path too.

    Returns
    -------
    codes : csc_matrix of shape (n_atoms, n_signals)
    path : ndarray of shape (n_atoms, min(m, n_atoms)), if `return_reg_path`
        The first signal's code after each step.

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.compat import spams
    >>> X, D = np.array([[3.0], [1.0]]), np.eye(2)
    >>> spams.omp(X, D, L=1).toarray().ravel()
    array([3., 0.])
    """
    signals, atoms = signals_and_atoms(X, D)
    limits = _greedy_limits(signals.shape[1], atoms.shape[1], L, eps, lambda1)
    coder = _forward_coder(atoms.shape[1])
    codes = _in_type_of(X, _codes(signals, atoms, limits, coder, numThreads))
    if not return_reg_path:
        return codes
    _check_a_first_signal(signals)
    return codes, _greedy_path(atoms, signals[:, 0], codes)


@documented
def ompMask(
    X: MatrixLike,
    D: MatrixLike,
    B: MatrixLike,
    L: ArrayLike | None = None,
    eps: ArrayLike | None = None,
    lambda1: ArrayLike | None = None,
    return_reg_path: bool = False,
    numThreads: int = -1,
) -> Any:
    """`omp` on the entries that B marks, with `eps` times their share.

    The rest is as in `omp`.

    Parameters
    ----------
    B : boolean array of shape (m, n_signals)
        True where X is observed. Its other entries may be NaN.

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.compat import spams
    >>> X, D = np.array([[3.0], [1.0]]), np.eye(2)
    >>> spams.ompMask(X, D, [[False], [True]], L=1).toarray().ravel()
    array([0., 1.])
    """
    signals, atoms, mask = _masked(X, D, B)
    limits = _greedy_limits(signals.shape[1], atoms.shape[1], L, eps, lambda1)
    limits[:, _RESIDUAL] *= mask.sum(axis=0) / len(mask)
    coder = _forward_coder(atoms.shape[1])
    codes = _in_type_of(X, _codes(signals, atoms, limits, coder, numThreads, mask))
    if not return_reg_path:
        return codes
    _check_a_first_signal(signals)
    return codes, _greedy_path(atoms * mask[:, :1], signals[:, 0], codes)

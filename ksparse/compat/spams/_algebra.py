"""SPAMS's helpers for linear algebra. Matrices come back in Fortran order."""

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from ..._core.aliases import ArrayLike, Floats, MatrixLike
from ..._core.arguments import check_integer, check_real
from ..._core.deadline import Deadline
from ..._core.docstrings import documented
from ..._core.exceptions import warn_stopped_short
from ..._core.sparse_arrays import as_array
from ..._core.validation import check_finite, result_type
from ...solvers.linalg.conjugate_gradients import conjugate_gradients
from ._arguments import check_shape, columns, vector


@documented
def normalize(A: MatrixLike) -> Floats:
    """Scale each column to unit norm. A zero column stays zero.

    Parameters
    ----------
    A : array of shape (m, n)
        The matrix.

    Returns
    -------
    ndarray of shape (m, n)

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> spams.normalize([[3.0], [4.0]]).ravel()
    array([0.6, 0.8])
    """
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


@documented
def sort(X: ArrayLike, mode: bool = True) -> Floats:
    """Sort a vector.

    Parameters
    ----------
    X : array of shape (n,)
        The vector.
    mode : bool
        False gives falling order.

    Returns
    -------
    ndarray of shape (n,)

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> spams.sort([2.0, 3.0, 1.0], mode=False)
    array([3., 2., 1.])
    """
    rising: Floats = np.sort(vector(X, "X")).astype(result_type(X), copy=False)
    return rising if mode else rising[::-1].copy()


@documented
def mult(
    X: MatrixLike, Y: MatrixLike, transX: bool = False, transY: bool = False
) -> Floats:
    """Multiply two matrices.

    Parameters
    ----------
    X, Y : array or sparse matrix
        The factors.
    transX, transY : bool
        Whether to take that factor's transpose.

    Returns
    -------
    ndarray

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> spams.mult([[1.0, 2.0]], [[3.0, 4.0]], transY=True)
    array([[11.]])
    """
    left, right = (
        as_array(each) if sp.issparse(each) else np.asarray(each) for each in (X, Y)
    )
    left, right = left.T if transX else left, right.T if transY else right
    product = (right.T @ left.T).T  # This comes out in Fortran order.
    dense = product.toarray() if sp.issparse(product) else product
    return np.asfortranarray(dense, result_type(X))


@documented
def calcAAt(A: MatrixLike) -> Floats:
    """Return A A' as an array.

    Parameters
    ----------
    A : sparse matrix of shape (m, n)
        The factor.

    Returns
    -------
    ndarray of shape (m, m)

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> spams.calcAAt([[1.0, 2.0]])
    array([[5.]])
    """
    return mult(A, A, transY=True)


@documented
def calcXAt(X: MatrixLike, A: MatrixLike) -> Floats:
    """Return X A' as an array.

    Parameters
    ----------
    X : array of shape (m, n)
        The left factor.
    A : sparse matrix of shape (p, n)
        The right one.

    Returns
    -------
    ndarray of shape (m, p)

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> spams.calcXAt([[1.0, 2.0]], [[3.0, 0.0]])
    array([[3.]])
    """
    return mult(X, A, transY=True)


@documented
def calcXY(X: MatrixLike, Y: MatrixLike) -> Floats:
    """Return X Y.

    Parameters
    ----------
    X, Y : arrays of shapes (m, n) and (n, p)
        The factors.

    Returns
    -------
    ndarray of shape (m, p)

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> spams.calcXY([[1.0, 2.0]], [[3.0], [4.0]])
    array([[11.]])
    """
    return mult(X, Y)


@documented
def calcXYt(X: MatrixLike, Y: MatrixLike) -> Floats:
    """Return X Y'.

    Parameters
    ----------
    X, Y : arrays of shapes (m, n) and (p, n)
        The factors.

    Returns
    -------
    ndarray of shape (m, p)

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> spams.calcXYt([[1.0, 2.0]], [[3.0, 4.0]])
    array([[11.]])
    """
    return mult(X, Y, transY=True)


@documented
def calcXtY(X: MatrixLike, Y: MatrixLike) -> Floats:
    """Return X' Y.

    Parameters
    ----------
    X, Y : arrays of shapes (n, m) and (n, p)
        The factors.

    Returns
    -------
    ndarray of shape (m, p)

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> spams.calcXtY([[1.0], [2.0]], [[3.0], [4.0]])
    array([[11.]])
    """
    return mult(X, Y, transX=True)


@documented
def invSym(A: MatrixLike) -> Floats:
    """Return the inverse of a symmetric matrix.

    Parameters
    ----------
    A : array of shape (n, n)
        The matrix.

    Returns
    -------
    ndarray of shape (n, n)

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> spams.invSym([[2.0, 1.0], [1.0, 1.0]]).round(6).tolist()
    [[1.0, -1.0], [-1.0, 2.0]]
    """
    return np.asfortranarray(scipy.linalg.inv(columns(A, "A")), result_type(A))


@documented
def conjGrad(
    A: MatrixLike,
    b: ArrayLike,
    x0: ArrayLike | None = None,
    tol: float = 1e-10,
    itermax: int | None = None,
) -> Floats:
    """Solve A x = b by conjugate gradients, and warn if that falls short.

    Parameters
    ----------
    A : array of shape (n, n)
        Symmetric and positive definite.
    b : array of shape (n,)
        The right-hand side.
    x0 : array of shape (n,) or None
        The start, or zero.
    tol : float
        The bound on |A x - b|^2.
    itermax : int or None
        The most steps, or n.

    Returns
    -------
    ndarray of shape (n,)

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> spams.conjGrad([[2.0, 1.0], [1.0, 2.0]], [4.0, 5.0]).round(6)
    array([1., 2.])
    """
    matrix, target = columns(A, "A"), vector(b, "b")
    x = np.zeros(len(target)) if x0 is None else vector(x0, "x0")
    check_shape("A", matrix.shape, 2 * target.shape)
    check_shape("x0", x.shape, target.shape)
    n_steps = len(x) if itermax is None else check_integer("itermax", itermax, 1)
    tol = check_real("tol", tol, at_least=0)

    def is_enough(_: Floats, residual: Floats) -> bool:
        return bool(residual @ residual <= tol)

    if not is_enough(x, residual := target - matrix @ x):
        search = matrix.__matmul__, residual, np.ones(len(x)), 0.0, n_steps, Deadline()
        x = x + conjugate_gradients(*search, is_enough)
        if not is_enough(x, residual):
            advice = "raise itermax or tol, and check that A is positive definite"
            warn_stopped_short("conjGrad", "", advice)
    return x.astype(result_type(A))

"""`sparseProject`."""

from typing import Any

import numpy as np

from ..._core.aliases import Floats, MatrixLike
from ..._core.arguments import check_integer, check_real
from ..._core.docstrings import documented
from ..._core.validation import result_type
from ...solvers.matrices.factor_rules import Ball
from ._arguments import columns
from ._proximal import proximalFlat

_SHRINK_THEN_PROJECT, _FUSED_PROX = 4, 5


@documented
def sparseProject(
    U: MatrixLike,
    thrs: float = 1.0,
    mode: int = 1,
    lambda1: float = 0.0,
    lambda2: float = 0.0,
    lambda3: float = 0.0,
    pos: bool = False,
    numThreads: int = -1,
) -> Floats:
    """For each column u, the v that minimises |u - v|^2 / 2 under a constraint or a penalty.

    With F(v) = lambda1 |v|_1 + lambda2 sum_i |v_(i+1) - v_i| + lambda3 |v|^2 / 2:

    1. |v|_1 <= thrs
    2. |v|^2 + lambda1 |v|_1 <= thrs
    3. |v|_1 + lambda1 |v|^2 / 2 <= thrs
    4. |v|^2 <= thrs, with the penalty lambda1 |v|_1
    5. the penalty F(v)
    6. F(v) <= thrs

    Parameters
    ----------
    U : array of shape (m, n)
        The points.
    thrs : float
        The bound.
    mode : int
        The problem, from that list.
    lambda1, lambda2, lambda3 : float
        The weights of its terms.
    pos : bool
        Whether v must be non-negative too.

    Returns
    -------
    ndarray of shape (m, n)

    References
    ----------
    Mairal, Bach, Ponce and Sapiro (2010), Online learning for matrix factorization and
    sparse coding, J. Mach. Learn. Res. 11.

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> spams.sparseProject([[3.0], [2.5]], thrs=1, mode=1).ravel()
    array([0.75, 0.25])
    """
    given = {"lambda1": lambda1, "lambda2": lambda2, "lambda3": lambda3}
    a, b, c = (check_real(name, value, at_least=0) for name, value in given.items())
    shared: dict[str, Any] = {"pos": pos, "numThreads": numThreads}
    if check_integer("mode", mode, 1, 6) == _FUSED_PROX:
        terms: dict[str, Any] = {"lambda1": b, "lambda2": a, "lambda3": c}
        return proximalFlat(U, regul="fused-lasso", **terms, **shared)
    V = columns(U, "U")
    if mode == _SHRINK_THEN_PROJECT:
        V = proximalFlat(V, regul="l1", lambda1=a, **shared)
    weights = {
        1: (1, 0, 0),
        2: (a, 1, 0),
        3: (1, a / 2, 0),
        4: (0, 1, 0),
        6: (a, c / 2, b),
    }
    l1, l2, variation = np.divide(weights[mode], check_real("thrs", thrs, above=0))
    projected = Ball(l1, l2, bool(pos), variation).projected(V.T)
    return np.asfortranarray(projected.T, result_type(U))

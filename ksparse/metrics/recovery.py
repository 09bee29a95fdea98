"""When the Lasso can recover a support."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from .._core.aliases import ArrayLike, SamplesLike
from .._core.docstrings import documented
from .._core.validation import check_matrix, check_vector


@documented
def irrepresentable_condition(
    X: SamplesLike, support: ArrayLike, signs: ArrayLike | None = None
) -> float:
    """How nearly the other columns imitate those of a support.

    It is the largest |x_j' X_S (X_S' X_S)^-1 signs| over the columns j outside the support
    S. Below 1, the Lasso finds S with those signs when the noise and the penalty are small
    enough; above 1 it cannot.

    Parameters
    ----------
    X
        It is used as it is, so centre it for a model with an intercept.
    support : array-like
        A list of columns, or a mask.
    signs : array-like or None
        The coefficients' signs. None takes the worst ones.

    Returns
    -------
    float

    References
    ----------
    Zhao and Yu (2006), On model selection consistency of Lasso, J. Mach. Learn. Res. 7.

    Examples
    --------
    >>> from ksparse.metrics import irrepresentable_condition
    >>> print(round(irrepresentable_condition([[1, 0, 0.6], [0, 1, 0.6]], [0, 1]), 3))
    1.2
    """
    X = check_matrix(X, sparse="csc", order="A", keep_float32=False)
    chosen, p = np.asarray(support), X.shape[1]
    if chosen.dtype == bool and chosen.shape == (p,):
        chosen = np.flatnonzero(chosen)
    if chosen.size == 0:
        return 0.0
    if (
        chosen.ndim != 1
        or chosen.dtype.kind not in "iu"
        or not 0 <= chosen.min() <= chosen.max() < p
    ):
        raise ValueError(
            f"support must be a mask or a list of X's columns, from 0 to {p - 1}"
        )
    inside = X[:, chosen].toarray() if sp.issparse(X) else X[:, chosen]
    scales = np.abs(inside).max(axis=0)
    if not scales.all() or np.linalg.matrix_rank(inside / scales) < len(chosen):
        raise ValueError("the columns in support are repeated or linearly dependent")
    dual = np.linalg.pinv(inside / scales, rcond=0).T / scales
    if signs is not None:
        signs = check_vector(signs, "signs", len(chosen), "column of the support")
        if not signs.all():
            raise ValueError("signs must not hold a zero")
        dual = dual @ np.sign(signs)[:, None]
    return float(np.delete(np.abs(X.T @ dual).sum(axis=1), chosen).max(initial=0))

"""Where the useful values of C begin, under an l1 penalty."""

from __future__ import annotations

import numpy as np

from ..._core.aliases import SamplesLike, TargetsLike
from ..._core.arguments import check_choice, check_flags, check_real
from ..._core.docstrings import documented
from ..._core.targets import check_labels
from ..._core.validation import check_matrix

_SLOPES = {"squared_hinge": 2.0, "log": 0.5}  # Of each loss, at a margin of 0.


@documented
def l1_min_c(
    X: SamplesLike,
    y: TargetsLike,
    *,
    loss: str = "squared_hinge",
    fit_intercept: bool = True,
    intercept_scaling: float = 1.0,
) -> float:
    """The largest C at which an l1-penalised classifier's weights are all zero.

    As in LIBLINEAR, the intercept counts as a weight, and each class stands against the rest.
    That is `LinearSVC`'s problem. `LogisticRegression` has a free intercept, and its
    ``path(X, y, Cs="auto")`` starts at its own such C.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_samples, n_features)
    y : array of shape (n_samples,)
    loss : {"squared_hinge", "log"}
        That of `LinearSVC`, or of `LogisticRegression`.
    fit_intercept : bool
    intercept_scaling : float
        The constant feature, as in `LinearSVC`.

    Returns
    -------
    float

    Examples
    --------
    >>> from ksparse import l1_min_c
    >>> l1_min_c([[-1], [1]], [0, 1])
    0.25
    """
    slope, X = _SLOPES[check_choice("loss", loss, _SLOPES)], check_matrix(X, order="A")
    check_flags(fit_intercept=fit_intercept)
    constant = fit_intercept * check_real(
        "intercept_scaling", intercept_scaling, above=0
    )
    y = check_labels(y, X.shape[0])
    signs = np.where(np.unique(y)[:, None] == y, 1.0, -1.0)
    pull = max(np.abs(signs @ X).max(), constant * np.abs(signs.sum(axis=1)).max())
    if not pull:
        raise ValueError(
            "no feature is correlated with a class, so every C gives zero weights"
        )
    return float(1 / (slope * pull))

"""A small real data set, for the demo and for examples."""

from importlib.resources import files
from typing import NamedTuple

import numpy as np

from .._core.aliases import Array, Floats
from .._core.arguments import check_integer
from .._core.docstrings import documented

__all__ = ["load_digits"]


class _Digits(NamedTuple):
    data: Floats
    target: Array

    @property
    def images(self) -> Floats:
        return self.data.reshape(-1, 8, 8)


@documented
def load_digits(*, n_class: int = 10, return_X_y: bool = False) -> tuple[Floats, Array]:
    """1797 handwritten digits as 8 x 8 counts from 0 to 16, and their labels.

    The test part of "Optical Recognition of Handwritten Digits" by E. Alpaydin and
    C. Kaynak (1998), UCI Machine Learning Repository, under CC BY 4.0. The values
    are unchanged.

    Parameters
    ----------
    n_class : int
        Keep the digits below this.
    return_X_y : bool
        Has no effect, since the pair also has scikit-learn's `data`, `target` and `images`.

    Returns
    -------
    X : ndarray of shape (1797, 64)
    y : ndarray of shape (1797,)

    Examples
    --------
    >>> import ksparse
    >>> X, y = ksparse.datasets.load_digits()
    >>> print(X.shape, y[:5])
    (1797, 64) [0 1 2 3 4]
    """
    with (files(__name__) / "digits.npz").open("rb") as file, np.load(file) as arrays:
        X, y = arrays["X"].astype(np.float64), arrays["y"].astype(np.int64)
    kept = y < check_integer("n_class", n_class, 1, 10)
    return _Digits(X[kept], y[kept])

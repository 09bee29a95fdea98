"""The kernel that a `LearnedKernelRegressor` or `LearnedKernelClassifier` has found."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.aliases import Floats, Items, SamplesLike
from .._core.encoding import Levels, decode, encode
from .._core.stored import public
from .._core.threads import slices
from .._core.validation import check_same_names
from .base import Kernel
from .compiled import Source
from .coordinates import place, stretch
from .radial import Matern

_CELLS_AT_ONCE = 1 << 20


@public("kernels")
class Learned(Kernel):
    """A Matern kernel on the rows of a raw table, in a learned metric.

    A learned-kernel model makes one, as its `kernel_`. Any other kernel model can then take
    it, with tables that have the same columns, categories and missing values included.

    Parameters
    ----------
    nu : {0.5, 1.5, 2.5}
        The order of the `Matern` kernel.
    state : dict
        The encoding and the metric. Its contents are private.

    Examples
    --------
    >>> import ksparse
    >>> X, y = ksparse.datasets.load_digits()
    >>> kernel = ksparse.LearnedKernelClassifier().fit(X[:300], y[:300]).kernel_
    >>> ksparse.SVC(kernel=kernel, C=10).fit(X, y).score(X, y) > 0.9
    True
    """

    def __init__(self, nu: float, state: dict[str, Any]) -> None:
        self.nu = nu
        self.state = state

    def __repr__(self) -> str:
        return f"Learned(nu={self.nu}, on {len(self._levels)} columns)"

    def transform(self, X: SamplesLike) -> Floats:
        """The points on which this kernel is `Matern(nu, gamma=1)`.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_coordinates)
        """
        return self._points(self._cells(X))

    @property
    def _levels(self) -> Levels:
        return self.state["levels"]

    @property
    def _matern(self) -> Matern:
        return Matern(self.nu, 1.0)

    def _cells(self, X: Any, who: str = "the learned kernel") -> Floats:
        check_same_names(X, self.state["names"])
        return encode(X, self._levels, who)

    def _points(self, cells: Floats) -> Floats:
        layout, kept = self.state["layout"], self.state["kept"]
        # With no coordinate, it is constant.
        Z = np.zeros((len(cells), max(1, len(kept))))
        for part in slices(len(Z), 1 + _CELLS_AT_ONCE // (1 + len(layout["column"]))):
            T = place(cells[part], layout)[:, kept]
            Z[part, : len(kept)] = stretch(
                T, self.state["heights"], self.state["mixing"]
            )
        return Z

    def _check(self, X: Any, name: str) -> Items:
        # Models keep what this returns, and may check it again.
        return decode(self._cells(X), self._levels)

    def _prepare(self, X: Items) -> Floats:
        return self.transform(X)

    def _source(self, a: Floats, b: Floats) -> Source:
        return self._matern._source(a, b)

    def _diagonal(self, a: Floats) -> Floats:
        return np.ones(len(a))

    def _is_definite(self) -> bool:
        return True

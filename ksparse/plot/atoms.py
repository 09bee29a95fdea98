"""The atoms of a dictionary, as pictures."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.aliases import ArrayLike
from .._core.docstrings import documented
from .._core.estimator import Estimator
from .._core.validation import check_matrix
from .canvas import axes, fitted

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _picture_shape(shape: tuple[int, ...] | None, size: int) -> tuple[int, ...]:
    grey, colour = math.isqrt(size), math.isqrt(size // 3)
    shape = tuple(shape or ((grey, grey) if grey**2 == size else (colour, colour, 3)))
    fits = len(shape) >= 2 and min(shape) > 0 and math.prod(shape) == size
    if not fits or shape[2:] not in ((), (3,)):
        raise ValueError(
            f"atoms of {size} entries need a shape, (height, width) or (height, width, 3)"
        )
    return shape


@documented
def dictionary(
    atoms: ArrayLike | Estimator,
    shape: tuple[int, ...] | None = None,
    *,
    ax: Axes | None = None,
) -> Any:
    """Draw atoms as a mosaic of pictures.

    Each is scaled to its own largest entry, with 0 as mid-grey.

    Parameters
    ----------
    atoms : array-like of shape (n_atoms, n_features), or fitted model
        A model gives its `components_`.
    shape : tuple of int or None
        One picture's. None is square and grey, or else in colour.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import ksparse
    >>> X, y = ksparse.datasets.load_digits(n_class=4)
    >>> ax = ksparse.plot.dictionary(X[:16])
    """
    if hasattr(atoms, "fit"):
        atoms = fitted(atoms, "components_", "atoms or a fitted decomposition")
    D = check_matrix(atoms, "atoms", sparse=None)
    h, w = _picture_shape(shape, D.shape[1])[:2]
    across = math.ceil(len(D) ** 0.5)
    peaks = np.abs(D).max(axis=1, keepdims=True)
    pictures = (0.5 + D / np.where(peaks > 0, 2 * peaks, 1)).reshape(len(D), h, w, -1)
    mosaic = np.ones((-(-len(D) // across) * (h + 1) - 1, across * (w + 1) - 1, 3))
    for k, picture in enumerate(pictures):
        top, left = k // across * (h + 1), k % across * (w + 1)
        mosaic[top : top + h, left : left + w] = picture
    ax = axes(ax, (5, 5))
    ax.imshow(mosaic, interpolation="nearest")
    ax.set_axis_off()
    return ax

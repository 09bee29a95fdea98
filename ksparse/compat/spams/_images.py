"""SPAMS's helpers for pictures and their patches."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._core.aliases import ArrayLike, Floats, MatrixLike
from ..._core.arguments import check_integer
from ..._core.docstrings import documented
from ..._core.validation import result_type
from ._arguments import columns, vector

_CHANNELS = 3


@documented
def im2col_sliding(A: ArrayLike, m: int, n: int, RGB: bool = False) -> Floats:
    """Every patch of a picture, as a column.

    Parameters
    ----------
    A : array of shape (height, width)
        The picture.
    m, n : int
        A patch's height and width.
    RGB : bool
        Whether each three columns are one pixel's colours. The three planes are then laid
        side by side, and taken as one grey picture.

    Returns
    -------
    ndarray of shape (m * n, n_patches)
        The patches, and the pixels in each, run down the columns first.

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> spams.im2col_sliding([[1.0, 2.0, 3.0]], 1, 2).tolist()
    [[1.0, 2.0], [2.0, 3.0]]
    """
    picture = columns(A, "A")
    height, width = picture.shape
    shape = check_integer("n", n, 1, width), check_integer("m", m, 1, height)
    if RGB:
        if width % _CHANNELS:
            raise ValueError(
                f"RGB needs three columns for each pixel, and A has {width}"
            )
        picture = picture.reshape(height, -1, _CHANNELS).swapaxes(1, 2)
    windows = sliding_window_view(picture.reshape(height, width).T, shape)
    return np.array(windows, result_type(A), order="C").reshape(-1, m * n).T


@documented
def displayPatches(D: MatrixLike) -> Floats:
    """Lay square atoms out as one picture, with black lines between them.

    Parameters
    ----------
    D : array of shape (side * side, n_atoms) or (3 * side * side, n_atoms)
        A colour atom holds one plane after another.

    Returns
    -------
    ndarray of shape (size, size, 1) or (size, size, 3)
        From 0, for D's least entry, to 1.

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> import numpy as np
    >>> spams.displayPatches(np.eye(4)).shape
    (7, 7, 1)
    """
    atoms = columns(D, "D")
    length, k = atoms.shape
    depth = 1 if math.isqrt(length) ** 2 == length else _CHANNELS
    side, across = math.isqrt(length // depth), math.isqrt(k - 1) + 1
    if depth * side**2 != length:
        raise ValueError(f"D's {length} rows are not a grey or a colour square")
    levels = (atoms - atoms.min()) / (np.ptp(atoms) or 1)
    tiles = np.zeros((across**2, side + 1, side + 1, depth))
    tiles[:k, :side, :side] = levels.T.reshape(k, depth, side, side).transpose(
        0, 3, 2, 1
    )
    grid = tiles.reshape(across, across, side + 1, side + 1, depth).swapaxes(1, 2)
    picture = grid.reshape(across * (side + 1), -1, depth)
    return np.asfortranarray(np.pad(picture, ((1, 0), (1, 0), (0, 0))))


@documented
def bayer(X: ArrayLike, offset: int) -> Floats:
    """Keep what a camera's colour filter sees of a square patch, and zero the rest.

    Parameters
    ----------
    X : array of shape (3 * side * side,)
        The red, green and blue planes, one after another.
    offset : {0, 1, 2, 3}
        Which corner of each two-by-two cell is red.

    Returns
    -------
    ndarray like X

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> import numpy as np
    >>> spams.bayer(np.ones(12), 0).reshape(3, 4).sum(axis=1)
    array([1., 2., 1.])
    """
    values = vector(X, "X")
    second, first = divmod(check_integer("offset", offset, 0, 3), 2)
    steps = np.arange(math.isqrt(len(values) // _CHANNELS))
    colours = np.add.outer((steps + first) % 2, (steps + second) % 2)
    out: Floats = values.astype(result_type(X))
    out[np.flatnonzero(colours != np.arange(_CHANNELS)[:, None, None])] = 0
    return out

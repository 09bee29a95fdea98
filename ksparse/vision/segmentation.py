"""An image as a planar graph of regions."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

from .._core.aliases import ArrayLike, Floats, Indices
from .._core.arguments import check_flags, check_integer
from .._core.docstrings import documented
from .._core.extras import require
from .._core.machine import require_memory
from .._core.sparse_arrays import csr
from ..kernels import Graph
from .pixels import unit_pixels

# A round makes one join for so many regions. A fixed share keeps the time nearly linear,
# and a small one keeps the result near that of one join at a time.
_REGIONS_A_JOIN = 12


def _basins(pixels: Floats) -> Indices:
    """The watershed of the gradient from all its minima, numbered from 0."""
    segmentation = require("skimage.segmentation", "vision")
    squares = sum(
        ndimage.sobel(channel, axis) ** 2
        for channel in np.moveaxis(pixels, 2, 0)
        for axis in (0, 1)
    )
    # A flat gradient has no minimum, and its pixels get the label 0.
    return np.maximum(segmentation.watershed(np.sqrt(squares)), 1).astype(np.intp) - 1


def _merge(segments: Indices, pixels: Floats, n_segments: int) -> Indices:
    """Join the neighbours that add least to the variance of colour, until few remain."""
    ends = np.hstack(
        [[side[:-1].ravel(), side[1:].ravel()] for side in (segments, segments.T)]
    )
    # Each region's area, and then its sum in each channel.
    channels = [None, *pixels.reshape(segments.size, -1).T]
    sums = np.array([np.bincount(segments.ravel(), each) for each in channels])
    region = np.arange(sums.shape[1])
    while (n := sums.shape[1]) > n_segments:
        low, high = np.sort(ends[:, ends[0] != ends[1]], axis=0).astype(np.intp)
        a, b = ends = np.array(np.divmod(np.unique(low * n + high), n))
        areas, colors = sums[0], sums[1:] / sums[0]
        distances = ((colors[:, a] - colors[:, b]) ** 2).sum(axis=0)
        costs = distances / (1 / areas[a] + 1 / areas[b])
        best = np.argsort(costs, kind="stable")[
            : min(n - n_segments, 1 + n // _REGIONS_A_JOIN)
        ]
        joins = csr((np.ones(len(best)), (a[best], b[best])), (n, n))
        merged = connected_components(joins, directed=False)[1]
        region, ends = merged[region], merged[ends]
        sums = np.array([np.bincount(merged, each) for each in sums])
    return region[segments].astype(np.intp)


def _neighbors(segments: Indices) -> list[list[int]]:
    """Each region's neighbours, as first met on a clockwise walk along its border.

    The walk follows cracks: the sides of pixels that face another region.
    """
    padded = np.pad(segments, 1, constant_values=-1)
    region, width = padded.ravel(), padded.shape[1]
    outwards = np.array([-width, 1, width, -1])  # Up, right, down, left.
    inside = np.flatnonzero(region >= 0)
    at, side = np.nonzero(region[inside[:, None] + outwards] != region[inside, None])
    pixel = inside[at]
    own, ahead = region[pixel], pixel + outwards[(side + 1) % 4]
    corner = ahead + outwards[side]
    following = np.select(
        [region[ahead] != own, region[corner] != own],
        [4 * pixel + (side + 1) % 4, 4 * ahead + side],
        4 * corner + (side - 1) % 4,
    )
    successor = np.searchsorted(4 * pixel + side, following).tolist()
    facing = region[pixel + outwards[side]].tolist()
    met: list[dict[int, None]] = [{} for _ in range(segments.max() + 1)]
    # An outer border comes before its holes.
    for crack, owner in enumerate(own.tolist()):
        while successor[crack] >= 0:
            met[owner][facing[crack]] = None
            successor[crack], crack = -1, successor[crack]
    return [[other for other in each if other >= 0] for each in met]


@documented
def segmentation_graph(
    image: ArrayLike,
    n_segments: int = 32,
    *,
    n_bins: int | None = None,
    return_segments: bool = False,
) -> Any:
    """A `Graph` of connected regions, with an edge between those that share a border.

    A node's label is its colour histogram, which sums to 1. Its weight is its share of the
    image's area, and its neighbours are in clockwise order.

    Parameters
    ----------
    n_segments : int
        Watershed basins are merged by colour until at most so many remain.
    n_bins : int or None
        A histogram's bins for each channel. None is 16 for one channel, and else 4.
    return_segments : bool
        Whether to return the node of each pixel too.

    Returns
    -------
    graph : Graph
    segments : ndarray of shape (height, width)
        Only with `return_segments`.

    References
    ----------
    Harchaoui and Bach (2007), Image classification with segmentation graph kernels, CVPR.

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse import vision
    >>> image = np.kron([[0.0, 1.0]], np.ones((16, 16)))
    >>> print(vision.segmentation_graph(image).n_nodes)
    2
    """
    n_segments = check_integer("n_segments", n_segments, 1)
    check_flags(return_segments=return_segments)
    pixels = unit_pixels(image)
    if pixels.min() < -1e-6 or pixels.max() > 1 + 1e-6:
        raise ValueError(
            "image must hold floats from 0 to 1, or integers from 0 to 255 (65535 if "
            f"uint16), got {np.min(image):g} to {np.max(image):g}"
        )
    n_channels = pixels.shape[2]
    default = 16 if n_channels == 1 else 4
    n_bins = check_integer("n_bins", default if n_bins is None else n_bins, 1, 65536)

    segments = _merge(_basins(pixels), pixels, n_segments)
    order, areas = _neighbors(segments), np.bincount(segments.ravel())
    n, n_colors = len(areas), n_bins**n_channels
    require_memory(24 * n * n_colors, "the colour histograms", "lower n_bins")
    levels = np.clip((pixels * n_bins).astype(np.intp), 0, n_bins - 1)
    colors = levels @ n_bins ** np.arange(n_channels)[::-1]
    counts = np.bincount((segments * n_colors + colors).ravel(), minlength=n * n_colors)
    pairs = [(r, s) for r in range(n) for s in order[r]]
    edges = np.array(pairs, np.intp).reshape(-1, 2)
    graph = Graph(
        csr((np.ones(len(edges)), edges.T), (n, n)),
        counts.reshape(n, -1) / areas[:, None],
        areas / segments.size,
        order,
    )
    return (graph, segments) if return_segments else graph

"""What a model has learned: kernel weights, a hierarchy of terms, atoms."""

import math
from typing import Any

import numpy as np

from .._core.arguments import check_integer
from .._core.validation import check_matrix
from .canvas import FAINT, axes, fitted

Node = frozenset[tuple[Any, int]]
"""A term of HKL, as its (variable, degree) pairs."""


def kernel_weights(
    model: Any, *, names: Any = None, most: int = 20, ax: Any = None
) -> Any:
    """A bar for each of a multiple kernel model's heaviest kernels."""
    weights = fitted(model, "kernel_weights_", "a fitted MKLClassifier or MKLRegressor")
    if names is not None and len(names) != len(weights):
        raise ValueError(f"names has {len(names)} entries for {len(weights)} kernels")
    order = np.argsort(-weights, kind="stable")[: check_integer("most", most, 1)]
    ax = axes(ax, (6, 1.2 + 0.25 * len(order)))
    bars = ax.barh(
        range(len(order)),
        weights[order],
        tick_label=[f"kernel {j}" if names is None else list(names)[j] for j in order],
    )
    ax.bar_label(bars, fmt="%.2g", padding=3, fontsize=8)
    ax.yaxis.set_inverted(True)
    ax.set(
        xlabel=f"weight ({np.count_nonzero(weights)} of {len(weights)} kernels are used)"
    )
    return ax


def _parents(node: Node) -> list[Node]:
    return [
        frozenset((v, d - (v == lowered)) for v, d in node if d - (v == lowered))
        for lowered, _ in sorted(node, key=str)
    ]


def _name(node: Node) -> str:
    factors = (
        f"{v if isinstance(v, str) else f'x{v}'}{f'$^{{{d}}}$' if d > 1 else ''}"
        for v, d in sorted(node)
    )
    return "·".join(factors) or "1"


def _grid_graph(
    terms: list[dict[str, Any]], most: int
) -> tuple[list[list[Any]], dict[Any, list[Any]], dict[Any, tuple[str, float]]]:
    """The nodes by depth, their parents, and their names and weights."""
    weights = {
        frozenset(zip(t["variables"], t["degrees"], strict=True)): t["weight"]
        for t in terms
    }
    shown: dict[Node, list[Node]] = {frozenset(): []}
    for node in weights:
        stack = [node] if len(shown) < most else []
        while stack:
            if (node := stack.pop()) not in shown:
                shown[node] = _parents(node)
                stack += shown[node]
    depths = {node: sum(d for _, d in node) for node in shown}
    layers = [
        [node for node in shown if depths[node] == k]
        for k in range(max(depths.values()) + 1)
    ]
    return (
        layers,
        shown,
        {node: (_name(node), weights.get(node, 0.0)) for node in shown},
    )


def _kernel_graph(
    model: Any,
) -> tuple[list[list[Any]], dict[Any, list[Any]], dict[Any, tuple[str, float]]]:
    terms = {term["variables"][0]: term for term in model.terms_}
    edges = (
        [(k, k + 1) for k in range(len(model.basis) - 1)]
        if model.edges is None
        else model.edges
    )
    depths = sorted({term["degrees"][0] for term in terms.values()})
    layers = [
        [k for k, term in terms.items() if term["degrees"][0] == depth]
        for depth in depths
    ]
    parents = {k: [u for u, v in edges if v == k and u in terms] for k in terms}
    return (
        layers,
        parents,
        {k: (f"kernel {k}", term["weight"]) for k, term in terms.items()},
    )


def hierarchy(model: Any, *, most: int = 24, ax: Any = None) -> Any:
    """An HKL model's heaviest terms with their ancestors, about `most` in all."""
    terms = fitted(model, "terms_", "a fitted HKL model")
    layers, parents, labels = (
        _grid_graph(terms, check_integer("most", most, 1))
        if isinstance(model.basis, str)
        else _kernel_graph(model)
    )
    ax = axes(
        ax,
        (
            max(4, 1.5 * len(layers)),
            max(2.5, 0.8 + 0.38 * max(map(len, layers), default=0)),
        ),
    )
    heaviest = max((weight for _, weight in labels.values()), default=0) or 1
    height = dict[Any, float]()
    place = {}
    for depth, layer in enumerate(layers):
        # Beside their parents, so that few edges cross.
        layer.sort(
            key=lambda node: float(
                np.mean(
                    [height[parent] for parent in parents[node] if parent in height]
                    or [0]
                )
            )
        )
        for k, node in enumerate(layer):
            height[node] = (k + 0.5) / len(layer)
            place[node] = depth, height[node]
    for node, (x, y) in place.items():
        for parent in parents[node]:
            ax.plot(
                *zip(place[parent], (x, y), strict=True), color=FAINT, linewidth=0.8
            )
        name, share = labels[node][0], labels[node][1] / heaviest
        box = {
            "boxstyle": "round,pad=0.3",
            "facecolor": tuple(1 - share**0.5 * np.array([0.88, 0.53, 0.29])),
            "edgecolor": "0.5",
        }
        ax.text(
            x,
            y,
            name,
            ha="center",
            va="center",
            fontsize=9,
            color="w" if share > 0.45 else "k",
            bbox=box,
        )
    ax.set(xlim=(-0.5, max(1, len(layers)) - 0.5), ylim=(1, 0))
    ax.set_title("Selected terms by depth; darker is heavier", fontsize=10)
    ax.set_axis_off()
    return ax


def dictionary(
    atoms: Any, shape: tuple[int, ...] | None = None, *, ax: Any = None
) -> Any:
    """The rows of `atoms`, or a model's `components_`, as a mosaic of pictures.

    `shape` is one picture's, by default square and grey or else in colour. Each is
    scaled to its own largest entry, with 0 as mid-grey.
    """
    D = (
        fitted(atoms, "components_", "atoms or a fitted decomposition")
        if hasattr(atoms, "fit")
        else atoms
    )
    D = check_matrix(D, "atoms", sparse=None)
    grey, colour = math.isqrt(D.shape[1]), math.isqrt(D.shape[1] // 3)
    shape = shape or ((grey, grey) if grey**2 == D.shape[1] else (colour, colour, 3))
    if (
        math.prod(shape) != D.shape[1]
        or len(shape) < 2
        or tuple(shape[2:]) not in ((), (3,))
    ):
        raise ValueError(
            f"atoms of {D.shape[1]} entries need a shape, (height, width) or (height, width, 3)"
        )
    (h, w) = shape[:2]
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

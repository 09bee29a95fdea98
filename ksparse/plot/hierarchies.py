"""The terms that hierarchical kernel learning has selected, as a graph."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from textwrap import wrap
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.arguments import check_integer
from .._core.docstrings import documented
from .canvas import FAINT, axes, fitted, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..models.kernel_learning.hkl_base import HierarchicalModel

Powers = frozenset[tuple[Any, int]]
"""A term on the grid of variables, as its (variable, degree) pairs."""

_LONGEST_LINE = 16  # Letters. A longer product has a line for each variable.
_GAPS = 0.55, 0.16  # Inches between the labels, across and down.


@dataclass(frozen=True)
class _Node:
    name: str
    weight: float
    depth: int
    parents: list[Any]


def _with_ancestors(
    heaviest: Iterable[Any], describe: Callable[[Any], _Node], most: int
) -> dict[Any, _Node]:
    """Take terms in the order given, each with its ancestors, until there are `most`."""
    nodes: dict[Any, _Node] = {}
    for term in heaviest:
        if len(nodes) >= most:
            break
        stack = [term]
        while stack:
            if (key := stack.pop()) not in nodes:
                nodes[key] = describe(key)
                stack += nodes[key].parents
    return nodes


def _factor(variable: Any, degree: int) -> str:
    name = literal(variable) if isinstance(variable, str) else f"x{variable}"
    return f"{name}$^{{{degree}}}$" if degree > 1 else name


def _grid_nodes(terms: list[dict[str, Any]], most: int) -> dict[Any, _Node]:
    weights = {
        frozenset(zip(term["variables"], term["degrees"], strict=True)): term["weight"]
        for term in terms
    }

    def describe(powers: Powers) -> _Node:
        factors = [_factor(*power) for power in sorted(powers)]
        joint = "·" if sum(len(str(v)) for v, _ in powers) <= _LONGEST_LINE else " ·\n"
        name = joint.join(factors) or "1"
        parents = [
            powers - {(v, d)} | ({(v, d - 1)} if d > 1 else set())
            for v, d in sorted(powers, key=str)
        ]
        return _Node(name, weights.get(powers, 0.0), sum(d for _, d in powers), parents)

    return _with_ancestors(weights or [frozenset()], describe, most)


def _pattern_nodes(model: Any, most: int) -> dict[Any, _Node]:
    terms = {term["pattern"]: term for term in model.terms_}

    def describe(pattern: str) -> _Node:
        term, name = (
            terms[pattern],
            "\n".join(wrap(pattern, 2 * _LONGEST_LINE, max_lines=3, placeholder="...")),
        )
        return _Node(
            literal(name or repr(pattern)),
            term["weight"],
            term["degrees"][0],
            list(term["parents"]),
        )

    return _with_ancestors(terms, describe, most)


def _kernel_nodes(model: Any, most: int) -> dict[Any, _Node]:
    terms = {term["variables"][0]: term for term in model.terms_}
    chain = pairwise(range(len(model.basis)))
    edges = list(chain if model.edges is None else model.edges)

    def describe(k: int) -> _Node:
        parents = [u for u, v in edges if v == k and u in terms]
        return _Node(f"kernel {k}", terms[k]["weight"], terms[k]["degrees"][0], parents)

    return _with_ancestors(terms, describe, most)


def _layout(nodes: dict[Any, _Node]) -> list[dict[Any, float]]:
    """Give each depth's nodes heights beside their parents, so that few edges cross."""
    heights: dict[Any, float] = {}

    def beside_parents(key: Any) -> float:
        known = [heights[parent] for parent in nodes[key].parents if parent in heights]
        return float(np.mean(known or [0]))

    layers = []
    for depth in sorted({node.depth for node in nodes.values()}):
        keys = [key for key, node in nodes.items() if node.depth == depth]
        keys.sort(key=beside_parents)
        layers.append({key: (k + 0.5) / len(keys) for k, key in enumerate(keys)})
        heights |= layers[-1]
    return layers


def _label(ax: Any, node: _Node, share: float) -> Any:
    shade = tuple(1 - share**0.5 * np.array([0.88, 0.53, 0.29]))
    box = {"boxstyle": "round,pad=0.3", "facecolor": shade, "edgecolor": "0.5"}
    ink = "w" if share > 0.45 else "k"
    return ax.text(
        0, 0, node.name, ha="center", va="center", size=9, color=ink, bbox=box
    )


@documented
def hierarchy(
    model: HierarchicalModel, *, most: int = 24, ax: Axes | None = None
) -> Any:
    """Draw an HKL model's heaviest terms with their ancestors.

    Parameters
    ----------
    model : fitted HKL model
        Its `terms_` are drawn.
    most : int
        About how many terms to draw.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> ax = ksparse.plot.hierarchy(ksparse.HKLRegressor().fit(X, X[:, 0] * X[:, 3]))
    """
    terms = fitted(model, "terms_", "a fitted HKL model")
    most = check_integer("most", most, 1)
    if not isinstance(model.basis, str):
        nodes = _kernel_nodes(model, most)
    elif terms and "pattern" in terms[0]:
        nodes = _pattern_nodes(model, most)
    else:
        nodes = _grid_nodes(terms, most)
    layers = _layout(nodes)
    is_own, ax = ax is None, axes(ax)
    heaviest = max((node.weight for node in nodes.values()), default=0) or 1
    labels = {
        key: _label(ax, node, node.weight / heaviest) for key, node in nodes.items()
    }
    # Each layer gets the width of its widest label, and each label its own height.
    sizes = {
        key: label.get_window_extent().size / ax.figure.dpi + _GAPS
        for key, label in labels.items()
    }
    widths = [max(sizes[key][0] for key in layer) for layer in layers]
    heights = [np.array([sizes[key][1] for key in layer]) for layer in layers]
    width, height = sum(widths) or 1, max(map(np.sum, heights), default=1)
    for k, (layer, own) in enumerate(zip(layers, heights, strict=True)):
        for key, y in zip(
            layer, (own.cumsum() - own / 2) * height / own.sum(), strict=True
        ):
            labels[key].set_position((sum(widths[:k]) + widths[k] / 2, y))
    for key, node in nodes.items():
        for parent in node.parents:
            # From side to side, so that it passes behind few others.
            ends = [
                np.add(
                    labels[end].get_position(),
                    (side * (sizes[end][0] - _GAPS[0]) / 2, 0),
                )
                for end, side in ((parent, 1), (key, -1))
            ]
            ax.plot(*zip(*ends, strict=True), color=FAINT, linewidth=0.8)
    ax.set(xlim=(0, width), ylim=(height, 0))
    ax.set_title("Selected terms by depth; darker is heavier", fontsize=10)
    ax.set_axis_off()
    if is_own:
        ax.figure.set_size_inches(max(4, width + 0.2), max(2.5, height + 0.6))
    else:
        room = ax.get_window_extent().size / ax.figure.dpi / (width, height)
        for label in labels.values():
            label.set_size(label.get_size() * min(1, *room))
    return ax

"""Graphs whose labels are numbered, for the kernels that count patterns of them."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from .._core.aliases import Array, Floats
from .._core.arguments import check_flags
from .._core.exceptions import warn
from .counted import Counted
from .graph import Graph
from .graph_lists import (
    Packed,
    all_edge_labels,
    all_labels,
    check_graphs,
    edge_kind,
    kind_of,
    require_same_kind,
)
from .numbering import UNKNOWN, Numbered, Numbering

_MOSTLY_DISTINCT, _FEW_LABELS = 0.25, 20
"""Fractional labels are taken for measurements if that share, and so many, are distinct."""


def _text(label: Any) -> str:
    if isinstance(label, tuple):
        return f"[{' '.join(map(_text, label))}]"
    return str(label).removesuffix(".0") if isinstance(label, float) else str(label)


def _numbered(labels: Array, kind: str | None, numbering: Numbering) -> Numbered:
    """`kind` is None if there is nothing to label."""
    known, nothing = numbering.keep(lambda: (kind, labels[:0].copy()))
    require_same_kind(known, kind)
    if known and kind:
        return numbering.values(labels).read_by(_text)
    return replace(numbering.values(nothing), codes=np.full(len(labels), UNKNOWN))


class Labelled(Packed):
    """Edge e goes from node `sources[e]` to `targets[e]`. Labels decode to text."""

    def __init__(
        self, graphs: list[Graph], numbering: Numbering, with_edges: bool
    ) -> None:
        super().__init__(graphs)
        self.sources, self.targets = self.ends()
        labels, largest = all_labels(graphs), graphs[self.sizes.argmax()]
        labels = np.full(self.first[-1], "o") if labels is None else labels
        if len(labels) != self.first[-1]:
            raise ValueError("a graph is damaged: its labels do not fit its nodes")
        self.nodes = _numbered(
            labels, kind_of(largest, False) if largest.n_nodes else None, numbering
        )
        self.edges = None
        if with_edges:
            kind, labels = edge_kind(graphs), all_edge_labels(graphs)
            is_used = numbering.keep(lambda: labels is not None)
            edges = _numbered(
                np.zeros(0) if labels is None else labels,
                kind,
                numbering,
            )
            self.edges = edges if is_used else None


def warn_if_measured(graphs: list[Graph], who: str) -> None:
    labels = all_labels(
        [g for g in graphs if g._labels is not None and g._labels.dtype == float]
    )
    if labels is None or not (labels % 1).any():
        return
    if Numbering().values(labels).size > max(
        _FEW_LABELS, _MOSTLY_DISTINCT * len(labels)
    ):
        warn(
            f"{who} only asks whether labels are equal, and these look like measurements, which "
            "seldom are. Round or cluster them, or use Walk with a node_kernel"
        )


class OnLabels(Counted):
    edge_labels: bool

    def _check(self, X: Any, name: str) -> list[Graph]:
        check_flags(edge_labels=self.edge_labels)
        return check_graphs(X, name, with_edges=self.edge_labels)

    def _fit(self, X: list[Graph], weights: Floats | None) -> Self:
        warn_if_measured(X, type(self).__name__)
        return super()._fit(X, weights)

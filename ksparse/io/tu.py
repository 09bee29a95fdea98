"""The text format of the TU Dortmund collection of graph data sets."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Array
from .._core.arguments import check_flags
from ..kernels import Graph
from .files import FilePath, as_path, read_text

_INDICATOR = "_graph_indicator.txt"


def _parse(lines: list[str], whole: bool, width: int | None) -> Array | None:
    """A finite table, or None."""
    try:
        table = np.loadtxt(lines, np.int64 if whole else float, None, ",", ndmin=2)
    except ValueError:
        return None
    fits = np.isfinite(table).all() and width in (None, table.shape[1])
    return table if fits else None


class _Table:
    """A file of comma-separated numbers, with as many rows as it should have."""

    def __init__(
        self,
        path: Path,
        *,
        whole: bool,
        width: int | None = None,
        n_rows: int | None = None,
    ) -> None:
        text = io.StringIO(read_text(path).decode(errors="replace"), newline=None)
        self.path = path
        self.lines = {n: line for n, line in enumerate(text, 1) if line.strip()}
        lines = list(self.lines.values())
        empty = np.empty((0, width or 1), int)
        values = _parse(lines, whole, width) if lines else empty
        if values is None:
            raise self._first_bad_line(whole, width or lines[0].count(",") + 1)
        if n_rows not in (None, len(values)):
            raise ValueError(f"{path}: expected {n_rows} lines, got {len(values)}")
        self.values = values

    def _first_bad_line(self, whole: bool, width: int) -> ValueError:
        lines = enumerate(self.lines.values())
        row, line = next(
            pair for pair in lines if _parse([pair[1]], whole, width) is None
        )
        kind = "whole" if whole else "finite"
        wanted = f"{width} {kind} numbers with commas between"
        if width == 1:
            wanted = f"a {kind} number"
        return self.error(row, f"expected {wanted}, got {line.strip()!r:.60}")

    def error(self, row: int, cause: str) -> ValueError:
        return ValueError(f"{self.path}: line {list(self.lines)[row]}: {cause}")

    def refuse(self, rows: Any, cause: str) -> None:
        if rows.any():
            raise self.error(int(rows.argmax()), cause)

    @property
    def entries(self) -> Array:
        """A vector if there is one column."""
        return self.values[:, 0] if self.values.shape[1] == 1 else self.values


def load_tu(
    path: FilePath, *, attributes: bool = False
) -> tuple[list[Graph], Array | None]:
    """The graphs in a folder of NAME_A.txt, NAME_graph_indicator.txt and so on, and y.

    Nodes get their discrete labels, if there are any, or with `attributes=True` their
    attribute vectors. y is the graphs' labels, or else their attributes, or else None.
    """
    check_flags(attributes=attributes)
    found = [
        p.name
        for p in as_path(path).iterdir()
        if p.name.endswith(_INDICATOR) and p.name[0] != "."
    ]
    if len(found) != 1:
        raise ValueError(
            f"{path} must hold one file named NAME{_INDICATOR}, got {len(found)}"
        )

    def file(part: str) -> Path:
        return as_path(path) / f"{found[0].removesuffix(_INDICATOR)}_{part}.txt"

    indicator = _Table(file("graph_indicator"), whole=True, width=1)
    owner, y = indicator.entries - 1, None
    n_nodes = len(owner)
    if n_nodes == 0:
        raise ValueError(f"{indicator.path}: there are no nodes")
    for part in ("graph_labels", "graph_attributes"):
        if y is None and file(part).exists():
            y = _Table(file(part), whole=part == "graph_labels").entries
    n_graphs = len(np.unique(owner)) if y is None else len(y)
    indicator.refuse(
        (owner < 0) | (owner >= n_graphs), f"graphs are numbered from 1 to {n_graphs}"
    )
    if owner.max() + 1 < n_graphs:
        raise ValueError(
            f"{indicator.path}: it ends at graph {owner.max() + 1}, but y has {n_graphs} lines"
        )

    labels = None
    if attributes:
        labels = _Table(file("node_attributes"), whole=False, n_rows=n_nodes).values
    elif file("node_labels").exists():
        labels = _Table(file("node_labels"), whole=True, n_rows=n_nodes).entries

    edges = _Table(file("A"), whole=True, width=2)
    ends = edges.values - 1
    edges.refuse(
        ((ends < 0) | (ends >= n_nodes)).any(axis=1),
        f"nodes are numbered from 1 to {n_nodes}",
    )
    edges.refuse(owner[ends[:, 0]] != owner[ends[:, 1]], "the edge joins two graphs")
    order = np.argsort(owner, kind="stable")
    A = sp.csr_matrix(
        (np.ones(len(ends)), np.argsort(order)[ends.T]), (n_nodes, n_nodes)
    )
    A.data[:] = 1  # An edge that is listed twice is one edge.
    first = np.searchsorted(owner[order], np.arange(n_graphs + 1))
    spans = map(slice, first[:-1], first[1:])
    graphs = [
        Graph(A[s, s], None if labels is None else labels[order[s]]) for s in spans
    ]
    return graphs, y

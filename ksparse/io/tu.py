"""The text format of the TU Dortmund collection of graph data sets."""

import io
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .._core.aliases import Array, Indices, Matrix
from .._core.arguments import check_flags
from .._core.docstrings import documented
from .._core.exceptions import warn
from .._core.sparse_arrays import csr
from ..kernels import Graph
from .files import FilePath, as_path, read_string, read_text

_INDICATOR = "_graph_indicator.txt"
_FEW_EDGES = 10  # So few may all be listed both ways by chance.


def _parse(
    lines: list[str], whole: bool, width: int | None, comma: bool
) -> Array | None:
    """A finite table, or None. A whole number may be written as 1.0 or 1e0."""
    read = partial(
        np.loadtxt, lines, comments=None, delimiter="," if comma else None, ndmin=2
    )
    try:
        table = read(dtype=float)
        if not np.isfinite(table).all() or width not in (None, table.shape[1]):
            return None
        if whole and np.abs(table).max() >= 2**53:  # Floats have rounded these.
            return read(dtype=np.int64)
    except ValueError:
        return None
    if not whole:
        return table
    return None if (table % 1).any() else table.astype(np.int64)


class _Table:
    """A file of numbers between commas or blanks, with as many rows as it should have."""

    def __init__(
        self,
        path: Path,
        *,
        whole: bool,
        width: int | None = None,
        n_rows: int | None = None,
    ) -> None:
        text = io.StringIO(read_string(path), newline=None)
        self.path = path
        self.lines = {n: line for n, line in enumerate(text, 1) if line.strip()}
        lines = list(self.lines.values())
        empty = np.empty((0, width or 1), int)
        self.comma = bool(lines) and "," in lines[0]
        values = _parse(lines, whole, width, self.comma) if lines else empty
        if values is None:
            first = lines[0].split("," if self.comma else None)
            raise self._first_bad_line(whole, width or len(first))
        if n_rows not in (None, len(values)):
            raise ValueError(f"{path}: expected {n_rows} lines, got {len(values)}")
        self.values = values

    def _first_bad_line(self, whole: bool, width: int) -> ValueError:
        lines = enumerate(self.lines.values())
        row, line = next(
            pair
            for pair in lines
            if _parse([pair[1]], whole, width, self.comma) is None
        )
        kind = "whole" if whole else "finite"
        between = "commas" if self.comma else "commas or blanks"
        wanted = f"{width} {kind} numbers with {between} between"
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


def _find(path: FilePath) -> Path:
    """The graph indicator, in that folder or in `raw`, where PyTorch Geometric keeps it."""
    folder = as_path(path)
    files = [*folder.iterdir()], [*folder.glob("raw/*")]
    here, below = (
        [p for p in some if p.name.endswith(_INDICATOR) and p.name[0] != "."]
        for some in files
    )
    found = here or below
    if len(found) != 1:
        raise ValueError(
            f"{path} must hold one file named NAME{_INDICATOR}, got {len(found)}"
        )
    return found[0]


def _sign_of_a_cut(
    ends: Indices, owner: Indices, A: Matrix, by_edge: list[Path]
) -> str:
    """Why the list of edges seems to end early, or "". Nothing in the format counts them.

    `owner` gives each node's graph, in the order of the nodes in `ends` and `A`.
    """
    for path in filter(Path.exists, by_edge):
        n_lines = sum(1 for line in read_text(path).splitlines() if line.strip())
        if n_lines >= len(ends):
            return f"{path.name} has {n_lines} lines" if n_lines > len(ends) else ""
    if not len(ends):
        return "some graphs have several nodes" if np.bincount(owner).max() > 1 else ""
    alone = np.bincount(ends.ravel(), minlength=len(owner)) == 0
    alone &= np.bincount(owner)[owner] > 1
    n_last = int(alone[ends.max() :].sum())
    if n_last > max(1, alone.sum() - n_last):
        return f"the last {n_last} nodes have no edge"
    one_way = (A > A.T).nonzero()[0]
    n_before = np.count_nonzero(owner[ends[:, 0]] < owner[ends[-1, 0]])
    if (
        len(one_way)
        and n_before > _FEW_EDGES
        and owner[one_way].min() == owner[ends[-1, 0]]
    ):
        return "only the last graph has edges that are not listed both ways"
    return ""


def _edge_labels(path: Path, ends: Indices, A: Matrix, quiet: bool) -> Array | None:
    """In the order of A's entries. A flaw in them does not stop the graphs from being read."""
    if not path.exists() or not len(ends):
        return None
    keys = ends[:, 0] * A.shape[0] + ends[:, 1]
    _, first, entry = np.unique(keys, return_index=True, return_inverse=True)
    try:
        table = _Table(path, whole=True, n_rows=len(ends))
        differs = (table.values != table.values[first[entry]]).any(axis=1)
        table.refuse(differs, "this edge was listed before with another label")
    except ValueError as error:
        if not quiet:
            warn(f"the edge labels are left out: {error}")
        return None
    return table.entries[first]


@documented
def load_tu(
    path: FilePath, *, attributes: bool = False
) -> tuple[list[Graph], Array | None]:
    r"""Read graphs in the format of the TU Dortmund collection.

    Edges get their labels, if they have any.

    Parameters
    ----------
    path
        A folder of NAME_A.txt, NAME_graph_indicator.txt and so on. They may also lie in its
        subfolder `raw`.
    attributes : bool
        Give nodes their attribute vectors, and not their discrete labels.

    Returns
    -------
    graphs : list of Graph
    y : ndarray of shape (n_graphs,) or None
        The graphs' labels, or else their attributes.

    Examples
    --------
    >>> from pathlib import Path
    >>> from ksparse import io
    >>> _ = Path("PAIR_A.txt").write_text("1, 2\n2, 1\n")
    >>> _ = Path("PAIR_graph_indicator.txt").write_text("1\n1\n")
    >>> graphs, y = io.load_tu(".")
    >>> print(len(graphs), graphs[0].n_nodes, y)
    1 2 None
    """
    check_flags(attributes=attributes)
    found = _find(path)

    def file(part: str) -> Path:
        return found.with_name(f"{found.name.removesuffix(_INDICATOR)}_{part}.txt")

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
    ends = np.argsort(order)[ends]
    A = csr((np.ones(len(ends)), ends.T), (n_nodes, n_nodes))
    A.data[:] = 1  # An edge that is listed twice is one edge.
    by_edge = [file("edge_labels"), file("edge_attributes")]
    if sign := _sign_of_a_cut(ends, owner[order], A, by_edge):
        warn(f"{edges.path} may be cut short: it has {len(ends)} edges, and {sign}")
    first = np.searchsorted(owner[order], np.arange(n_graphs + 1))
    by_entry = _edge_labels(by_edge[0], ends, A, quiet=bool(sign))
    spans = map(slice, first[:-1], first[1:])
    graphs = [
        Graph(
            A[s, s],
            None if labels is None else labels[order[s]],
            edge_labels=None
            if by_entry is None
            else by_entry[A.indptr[s.start] : A.indptr[s.stop]],
        )
        for s in spans
    ]
    return graphs, y

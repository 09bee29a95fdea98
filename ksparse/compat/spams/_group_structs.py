"""SPAMS's lists of nodes, and the `tree` and `graph` dicts that are made of them."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ..._core.aliases import Array, Matrix
from ..._core.arguments import check_integer
from ..._core.docstrings import documented
from ..._core.sparse_arrays import as_matrix, csc
from ...io.files import FilePath, read_string

Node: TypeAlias = tuple[int, float, list[int], list[int]]
"""Its number, its weight, its own variables and its children."""

_LINE = re.compile(r"(\d+)\s+([^\s\[]+)\s*\[([\d\s]*)\]\s*(?:->([\d\s]*))?")


def _node_of(line: str) -> Node:
    if not (match := _LINE.fullmatch(line)):
        raise ValueError
    number, weight, *lists = match.groups("")
    variables, children = (list(map(int, each.split())) for each in lists)
    return int(number), float(weight), variables, children


@documented
def groupStructOfString(s: str) -> list[Node]:
    """Read nodes from lines like ``1 2.5 [0 1 2] -> 2 3``.

    Parameters
    ----------
    s : str
        A line has a node's number, its weight, its own variables and any children. Empty
        lines, and those that start with ``#``, are skipped.

    Returns
    -------
    list of (int, float, list of int, list of int)

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> spams.groupStructOfString("0 2.5 [0 1] -> 1")
    [(0, 2.5, [0, 1], [1])]
    """
    nodes = []
    for number, line in enumerate(map(str.strip, s.splitlines()), 1):
        try:
            nodes += [_node_of(line)] if line and line[0] != "#" else []
        except ValueError:
            form = "NODE WEIGHT [VARIABLES] -> CHILDREN"
            raise ValueError(f"line {number} is not {form}: {line!r}") from None
    return nodes


@documented
def readGroupStruct(file: FilePath) -> list[Node]:
    """Return `groupStructOfString` of a file's text.

    Parameters
    ----------
    file : str or path-like
        It has a node on each line.

    Returns
    -------
    list of (int, float, list of int, list of int)

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> from pathlib import Path
    >>> _ = Path("groups.txt").write_text("0 1 [0 1]")
    >>> spams.readGroupStruct("groups.txt")
    [(0, 1.0, [0, 1], [])]
    """
    return groupStructOfString(read_string(file))


@documented
def simpleGroupTree(degrees: Sequence[int]) -> list[Node]:
    """A regular tree, numbered level by level, with one variable in each node.

    Parameters
    ----------
    degrees : sequence of int
        How many children each node has, for each level.

    Returns
    -------
    list of (int, float, list of int, list of int)
        As from `groupStructOfString`, with weights of 1.

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> spams.simpleGroupTree([2])
    [(0, 1.0, [0], [1, 2]), (1, 1.0, [1], []), (2, 1.0, [2], [])]
    """
    nodes: list[Node] = []
    n_made = 1
    for given in [*degrees, 0]:
        degree = check_integer("each of degrees", given, 0)
        for node in range(len(nodes), n_made):
            nodes.append((node, 1.0, [node], list(range(n_made, n_made + degree))))
            n_made += degree
    return nodes


def _by_number(gstruct: Sequence[Node]) -> list[Node]:
    nodes = sorted(gstruct, key=lambda node: node[0])
    if not nodes or [node[0] for node in nodes] != list(range(len(nodes))):
        raise ValueError("the nodes must be numbered 0, 1, 2 and so on, each once")
    for number, _, variables, children in nodes:
        if min(variables, default=0) < 0:
            raise ValueError(f"node {number} has a negative variable")
        if unknown := [child for child in children if not 0 <= child < len(nodes)]:
            raise ValueError(
                f"node {number} has the child {unknown[0]}, which is absent"
            )
    return nodes


def _table(lists: Sequence[Sequence[int]], n_rows: int | None = None) -> Matrix:
    """A column of marks for each list."""
    rows = np.array([row for each in lists for row in each], int)
    places = rows, np.arange(len(lists)).repeat([len(each) for each in lists])
    shape = n_rows or int(rows.max(initial=-1)) + 1, len(lists)
    return as_matrix(csc((np.ones(len(rows), bool), places), shape))


@documented
def graphOfGroupStruct(gstruct: Sequence[Node]) -> dict[str, Any]:
    """Make the `graph` of `proximalGraph`, `fistaGraph` and `structTrainDL`.

    Parameters
    ----------
    gstruct : list of nodes
        As from `groupStructOfString`.

    Returns
    -------
    dict
        With ``eta_g``, ``groups`` and ``groups_var``.

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> spams.graphOfGroupStruct(spams.simpleGroupTree([2]))["groups_var"].shape
    (3, 3)
    """
    _, weights, variables, children = zip(*_by_number(gstruct), strict=True)
    return {
        "eta_g": np.array(weights, float),
        "groups": _table(children, len(weights)),
        "groups_var": _table(variables),
    }


def _depth_first(nodes: list[Node]) -> list[int]:
    n_parents = Counter(child for node in nodes for child in node[3])
    order, waiting = [], [0]
    if n_parents == Counter(range(1, len(nodes))):
        while waiting:
            order.append(waiting.pop())
            waiting += sorted(nodes[order[-1]][3], reverse=True)
    if len(order) < len(nodes):
        raise ValueError("the nodes must form one tree, with node 0 as its root")
    return order


@documented
def treeOfGroupStruct(gstruct: Sequence[Node]) -> tuple[Array, dict[str, Any], int]:
    """Make the `tree` of `proximalTree`, `fistaTree` and `structTrainDL`.

    Parameters
    ----------
    gstruct : list of nodes
        As from `groupStructOfString`. Node 0 is the root, and a variable is in one node.

    Returns
    -------
    permutation : ndarray of int32
        The tree's variable k is the list's variable ``permutation[k]``. It is empty if
        they are the same.
    tree : dict
        With ``eta_g``, ``groups``, ``own_variables`` and ``N_own_variables``.
    n_variables : int

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> permutation, tree, n = spams.treeOfGroupStruct(spams.simpleGroupTree([2, 1]))
    >>> permutation.tolist()
    [0, 1, 3, 2, 4]
    """
    nodes = _by_number(gstruct)
    order = _depth_first(nodes)
    _, weights, owned, children = zip(*(nodes[k] for k in order), strict=True)
    variables, place = [each for own in owned for each in own], np.argsort(order)
    if sorted(variables) != (plain := list(range(len(variables)))):
        raise ValueError("each of the variables 0, 1, 2 and so on must be in one node")
    sizes = np.array([len(own) for own in owned], np.int32)
    tree = {
        "eta_g": np.array(weights, float),
        "groups": _table([place[list(each)].tolist() for each in children], len(nodes)),
        "own_variables": sizes.cumsum(dtype=np.int32) - sizes,
        "N_own_variables": sizes,
    }
    return np.array([] if variables == plain else variables, np.int32), tree, len(plain)

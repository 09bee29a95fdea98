"""The Weisfeiler-Lehman kernels, which relabel each node by its neighbours' labels."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from .._core.arguments import check_flags, check_integer
from .._core.parameters import KW_ONLY, public_fields
from .graph import Graph
from .labelled import Labelled, OnLabels
from .maps import FeatureMap, counted, in_unary, require_entries, side_by_side
from .numbering import Numbered, Numbering

_MOST_ROUNDS = 50

_LONGEST_PATTERN = 160
"""Letters. A pattern grows exponentially with its depth, so a longer one is cut."""

_MOST_REPEATS = 3  # Equal subtrees that are written out. More are counted, as in "4*H".

_Pattern = tuple[str, str, int]  # The root's label, the whole tree, and its height.


def _grown(signature: tuple[Any, ...]) -> _Pattern:
    (root, _, _), children = signature[0], sum(signature[1:], ())
    texts = [
        f"{''.join(f'{label}:' for label in edge)}{tree}"
        for *edge, (_, tree, _) in children
    ]
    repeats = ((text, len(list(run))) for text, run in groupby(texts))
    inner = ",".join(
        f"{n}*{text}" if n > _MOST_REPEATS else ",".join([text] * n)
        for text, n in repeats
    )
    height = 1 + max((child[-1][2] for child in children), default=0)
    return root, f"{root}({inner})"[: _LONGEST_PATTERN + 1], height


def _namer(depth: int, decode: Callable[[int], _Pattern]) -> Callable[[int], str]:
    def name(code: int) -> str:
        _, tree, height = decode(code)
        if len(tree) > _LONGEST_PATTERN:
            return f"{tree[:_LONGEST_PATTERN]}... #{depth}.{code}"
        # A tree that ends early looks the same in every later round.
        return tree if height == depth else f"{tree} #{depth}.{code}"

    return name


def relabelled(
    graphs: Labelled, n_rounds: int, numbering: Numbering
) -> Iterator[Numbered]:
    """The nodes' labels before the first round and after each. They decode to rooted patterns."""
    require_entries(len(graphs.nodes.codes) * (n_rounds + 1))
    labels = graphs.nodes.read_by(lambda label: (label, label, 0))
    by_node = graphs.sources << 32
    for depth in range(n_rounds + 1):
        if depth:
            around = labels[graphs.targets]
            if graphs.edges is None:
                around = around.read_by(lambda tree: (tree,))
            else:
                around = numbering.tuples([graphs.edges, around])
            around = replace(
                around, codes=np.sort(by_node + (around.codes + 1)) - by_node - 1
            )
            signatures = numbering.tuples(
                [labels, *numbering.run_columns(around, graphs.starts)]
            )
            labels = replace(
                signatures, decode=cache(signatures.read_by(_grown).decode)
            )
        yield replace(labels, decode=_namer(depth, labels.decode))


@public_fields("kernels")
class WeisfeilerLehman(OnLabels):
    """The number of pairs of nodes with equal labels, summed over rounds of relabelling.

    A round gives each node a new label for its own and the multiset of its neighbours', each with
    the label of the edge to it. So after j rounds a label stands for a tree of depth j. The
    original labels count too. Without any, all nodes start alike.

    Parameters
    ----------
    n_iter : int, default=5
        Rounds, from 0 to 50.
    assignment : bool, default=False
        Match the nodes one to one, in the best way: sum the lesser of each label's two counts,
        instead of their product.
    edge_labels : bool, default=True
        Whether to use edge labels, if the graphs have them.

    Notes
    -----
    Labels are only equal or unequal, and weights are not used. Features are named like
    "C(C,C,O)", a C with two C and an O beside it, or with edge labels "C(1:C,2:O)".

    References
    ----------
    Shervashidze, Schweitzer, van Leeuwen, Mehlhorn and Borgwardt (2011),
    Weisfeiler-Lehman graph kernels, J. Mach. Learn. Res. 12. Kriege, Giscard and Wilson
    (2016), On valid optimal assignment kernels and applications to graph classification,
    NIPS.

    Examples
    --------
    >>> from ksparse.kernels import Graph, WeisfeilerLehman
    >>> pair = [[0, 1], [1, 0]]
    >>> WeisfeilerLehman(1)([Graph(pair, "CO"), Graph(pair, "CC")])
    array([[4., 2.],
           [2., 8.]])
    """

    n_iter: int = 5
    assignment: bool = False
    _: KW_ONLY
    edge_labels: bool = True

    def _check(self, X: Any, name: str) -> list[Graph]:
        check_integer("n_iter", self.n_iter, 0, _MOST_ROUNDS)
        check_flags(assignment=self.assignment)
        return super()._check(X, name)

    def _features(self, X: list[Graph], numbering: Numbering) -> FeatureMap:
        graphs = Labelled(X, numbering, self.edge_labels)
        counts = side_by_side(
            counted(labels, graphs.first)
            for labels in relabelled(graphs, int(self.n_iter), numbering)
        )
        return in_unary(counts, numbering) if self.assignment else counts

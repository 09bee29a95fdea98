"""The bases "substrings" and "subtrees". Each has one state, which holds its vocabulary."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core.aliases import Array, Floats, Indices, Items
from ..._core.deadline import Deadline
from ..._core.machine import require_memory
from ...kernels.graph_lists import check_graphs
from ...kernels.labelled import Labelled, warn_if_measured
from ...kernels.numbering import UNKNOWN, Numbering
from ...kernels.packing import places_in
from ...kernels.relabelling import relabelled
from ...kernels.text import Text, check_strings, other_strands, require_dna, spelled
from ...solvers.kernel_learning.decompositions import State
from ...solvers.kernel_learning.features import Node
from ...solvers.kernel_learning.grid import GridShape
from ...solvers.kernel_learning.patterns import (
    BETA,
    PatternFeatures,
    Substrings,
    Subtrees,
)
from .basis import BaseBasis, Expansion, States, Terms

_Sites = tuple[Array, Indices, Callable[[Node], str]]
"""Their paths, their number in each sample, and the function that names a pattern."""


@dataclass(frozen=True)
class PatternBasis(BaseBasis):
    name: str
    degree: int
    shape = GridShape(BETA, BETA)

    def resolved(self, X: Items) -> tuple[Any, ...]:
        return self.name, self.degree, None, None

    def _sites(self, state: State, X: Items) -> _Sites:
        raise NotImplementedError

    def variables_in(self, terms: Terms) -> set[int]:
        return set()

    def features(
        self, states: States, X: Items, used: Collection[int]
    ) -> PatternFeatures:
        (state,) = states
        assert state is not None
        return PatternFeatures(*self._sites(state, X))

    def condensed(self, states: States, terms: Terms) -> tuple[States, Terms]:
        (state,) = states
        assert state is not None
        return [state | {"depth": max(1, *map(len, terms))}], terms


@dataclass(frozen=True)
class SubstringBasis(PatternBasis):
    reverse_complement: bool

    def resolved(self, X: Items) -> tuple[Any, ...]:
        return *super().resolved(X), None, self.reverse_complement

    def check(self, X: Any) -> Items:
        strings = check_strings(X, "X")
        if self.reverse_complement:
            require_dna(strings, "X")
        return strings

    def _sites(self, state: State, X: Items) -> _Sites:
        alphabet, depth = state["alphabet"], state["depth"]
        n_strands = 2 if self.reverse_complement else 1
        if self.reverse_complement:
            X = [
                strand
                for pair in zip(X, other_strands(X), strict=True)
                for strand in pair
            ]
        text, kind = Text(X), np.dtype(np.int8 if len(alphabet) < 128 else np.int32)
        n = len(text.letters)
        require_memory(
            n * (2 * depth * kind.itemsize + 48),
            "an index of the substrings",
            "lower degree",
        )
        letters, (string, place) = (
            text.letters_of(alphabet).codes,
            places_in(text.lengths),
        )
        n_left, paths = text.lengths[string] - place, np.full((depth, n), UNKNOWN, kind)
        for k, row in enumerate(paths[:n]):
            np.copyto(row[: n - k], letters[k:], "unsafe", n_left[: n - k] > k)
        n_sites = text.lengths.reshape(-1, n_strands).sum(axis=1)
        return (
            paths,
            n_sites,
            lambda node: spelled([alphabet[letter] for letter in node]),
        )

    def fit(
        self, X: Items, weights: Floats, shape: GridShape, deadline: Deadline
    ) -> Expansion:
        strands = X + other_strands(X) if self.reverse_complement else X
        alphabet, complements = Text(strands).sorted_alphabet(), None
        if self.reverse_complement:
            complements = np.searchsorted(
                alphabet, other_strands([*map(str, alphabet)])
            )
        state: State = {"alphabet": alphabet, "depth": self.degree}
        features = PatternFeatures(*self._sites(state, X))
        return [state], Substrings(features, shape.beta, complements)


class SubtreeBasis(PatternBasis):
    def check(self, X: Any) -> Items:
        graphs = check_graphs(X, "X", with_edges=True)
        warn_if_measured(graphs, 'basis="subtrees"')
        return graphs

    def _labels(self, numbering: Numbering, X: Items, depth: int) -> _Sites:
        graphs = Labelled(X, numbering, with_edges=True)
        rounds = list(relabelled(graphs, depth - 1, numbering))
        names = [labels.decode for labels in rounds]
        paths = np.array([labels.codes for labels in rounds], np.int32)
        return paths, graphs.sizes, lambda node: names[len(node) - 1](node[-1])

    def _sites(self, state: State, X: Items) -> _Sites:
        return self._labels(Numbering(state["record"]), X, state["depth"])

    def fit(
        self, X: Items, weights: Floats, shape: GridShape, deadline: Deadline
    ) -> Expansion:
        numbering = Numbering()
        state: State = {"record": numbering.record, "depth": self.degree + 1}
        features = PatternFeatures(*self._labels(numbering, X, state["depth"]))
        return [state], Subtrees(features, shape.beta)

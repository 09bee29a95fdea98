"""What every basis of hierarchical kernel learning shares."""

from typing import Any, Self

import scipy.sparse as sp

from ..._core.aliases import Floats, Items
from ..._core.machine import require_memory
from ..._core.validation import check_matrix
from ...solvers.kernel_learning.decompositions import State
from ...solvers.kernel_learning.features import Node
from ...solvers.kernel_learning.grid import GridShape
from ...solvers.kernel_learning.hierarchies import Hierarchy

States = list[State | None]
"""By variable or kernel. None is for one that is constant."""

Terms = dict[Node, Floats]
"""Coefficients, with a row for each of a node's features and a column for each output."""

Expansion = tuple[States, Hierarchy]
"""A fitted basis. What there was no time to fit counts as constant."""


class BaseBasis:
    shape: GridShape  # By default.

    def shape_for(self, beta: float) -> GridShape:
        return GridShape(beta, beta)

    def given(self, states: States | None) -> Self:
        """For another fit to the same rows, or some of them, which may reuse those."""
        return self

    def check(self, X: Any) -> Items:
        """X as numbers, where it is not read as a table."""
        X = check_matrix(X, keep_float32=False)
        if sp.issparse(X):
            what = "X, which hierarchical kernel learning makes dense,"
            require_memory(8 * X.shape[0] * X.shape[1], what, "drop some columns")
            X = X.toarray()
        return X

    def variables_in(self, terms: Terms) -> set[int]:
        """Those whose `features` the terms need."""
        return {i for node in terms for i, _ in node}

    def condensed(self, states: States, terms: Terms) -> tuple[States, Terms]:
        """The same function, in what is worth storing."""
        return states, terms

"""SPAMS's `regul` names, and its `tree` and `graph` dicts, as penalties."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from ... import penalties
from ..._core.aliases import Floats, Indices
from ..._core.arguments import check_choice, check_integer, check_real
from ..._core.validation import as_floats
from ...penalties import DAG, Group, Penalty, SparseGroup
from ...penalties.modified import Modified
from ._arguments import check_shape

ON_MATRICES = (
    *(
        "l1l2",
        "l1linf",
        "l1l2+l1",
        "l1linf+l1",
        "l1linf-row-column",
        "trace-norm",
        "rank",
    ),
    *("multi-task-tree", "multi-task-graph"),
)
_FLAT = (
    *(
        "l0",
        "l1",
        "l2",
        "linf",
        "l2-not-squared",
        "l1-constraint",
        "elastic-net",
        "fused-lasso",
        "none",
    ),
    *(
        "group-lasso-l2",
        "group-lasso-linf",
        "sparse-group-lasso-l2",
        "sparse-group-lasso-linf",
    ),
    *("trace-norm-vec", "rank-vec", *ON_MATRICES[:-2]),
)
_STRUCTURED = {
    None: (),
    "tree": ("tree-l0", "tree-l2", "tree-linf", "multi-task-tree"),
    "graph": ("graph", "graph-ridge", "graph-l2", "multi-task-graph"),
}


def _structure(kind: str, given: Any, p: int) -> tuple[Indices, Floats, Any]:
    """The edges, the weights, and `DAG`'s `features`."""
    keys = (
        "eta_g",
        "groups",
        *(("own_variables", "N_own_variables") if kind == "tree" else ("groups_var",)),
    )
    if missing := [key for key in keys if key not in given]:
        raise ValueError(f"{kind} lacks the key {missing[0]!r}")
    weights = as_floats(given["eta_g"], "eta_g").ravel()
    inclusions = sp.csc_matrix(given["groups"])
    n, edges = len(weights), np.transpose(inclusions.nonzero()[::-1])
    check_shape(f"{kind}['groups']", inclusions.shape, (n, n))
    if kind == "graph":
        table = sp.csc_matrix(sp.csc_matrix(given["groups_var"]) != 0)
        check_shape("graph['groups_var']", table.shape, (p, n))
        return edges, weights, np.split(table.indices, table.indptr[1:-1])
    firsts, sizes = (np.asarray(given[key]).ravel() for key in keys[2:])
    check_shape("own_variables and N_own_variables", (len(firsts), len(sizes)), (n, n))
    if sizes.min() < 0 or (firsts + sizes).max() > p:
        raise ValueError(f"tree's own_variables go beyond the {p} variables")
    if (
        sizes[-1]
        and sizes.sum() == p
        and np.array_equal(firsts[sizes > 0], (np.cumsum(sizes) - sizes)[sizes > 0])
    ):
        return edges, weights, np.repeat(np.arange(n), sizes)
    return (
        edges,
        weights,
        [range(first, first + size) for first, size in zip(firsts, sizes, strict=True)],
    )


def _across_tasks(
    edges: Indices,
    weights: Floats,
    owned: Any,
    shape: tuple[int, int],
    lambdas: tuple[float, float],
) -> DAG:
    """On the stacked columns: the structure in each, and above those a node for each group."""
    (p, k), n = shape, len(weights)
    if isinstance(owned, np.ndarray):
        owned = np.split(np.arange(p), np.searchsorted(owned, np.arange(1, n)))
    copies, nodes = [edges + n * task for task in range(k)], np.arange(n * k)
    features = [
        np.asarray(own, int) + p * task for task in range(k) for own in owned
    ] + [[]] * n
    all_weights = np.r_[np.tile(lambdas[0] * weights, k), lambdas[1] * weights]
    return DAG(
        np.vstack([*copies, np.c_[n * k + nodes % n, nodes]]),
        all_weights,
        "linf",
        features,
    )


@dataclass(frozen=True)
class Regularizer:
    kind: str | None  # "tree" or "graph", for `structure`.
    structure: Any
    regul: str = ""
    lambda1: float = 1.0
    lambda2: float = 0.0
    lambda3: float = 0.0
    intercept: bool = False
    pos: bool = False
    size_group: int = 1
    groups: Any = None

    def _groups(self, p: int) -> tuple[Any, Any]:
        """The groups and their weights. What is left over after whole blocks is free."""
        if self.groups is not None:
            return np.ravel(self.groups)[:p], None
        size = check_integer("size_group", self.size_group, 1)
        return size, 1.0 * (np.arange(-(-p // size)) < p // size)

    def penalty(self, shape: tuple[int, ...]) -> tuple[Penalty, float]:
        """For coefficients of this shape: a penalty, and its factor."""
        regul = check_choice("regul", self.regul, (*_FLAT, *_STRUCTURED[self.kind]))
        a, b, c = (
            check_real(name, getattr(self, name), at_least=0)
            for name in ("lambda1", "lambda2", "lambda3")
        )
        p, k = shape[0] - bool(self.intercept), (*shape, 1)[1]
        norm = "linf" if "linf" in regul or regul.startswith("graph") else "l2"
        ridge = 0.0
        inner: Penalty
        seen: tuple[int, ...] | None = None
        if k > 1 and regul not in (
            *ON_MATRICES,
            "l0",
            "l1",
            "l2",
            "none",
            "elastic-net",
        ):
            raise ValueError(f"ksparse lacks regul={regul!r} for loss='multi-logistic'")
        if regul in ("l0", "l1", "l2", "none", "elastic-net"):
            inner = {"l0": penalties.L0, "l2": penalties.L2}.get(regul, penalties.L1)()
            a, ridge = a * (regul != "none"), b * (regul == "elastic-net")
        elif regul == "l1-constraint":
            inner, a = penalties.L1Ball(a), 1
        elif regul == "fused-lasso":
            inner, a, ridge = (
                (penalties.TotalVariation(b / a), a, c) if a else (penalties.L1(), b, c)
            )
        elif regul.startswith(("trace", "rank")):
            if self.pos:
                raise ValueError(
                    f"ksparse lacks SPAMS's option pos for regul={regul!r}"
                )
            inner = (
                penalties.TraceNorm() if regul.startswith("trace") else penalties.Rank()
            )
            if regul.endswith("vec") and p % check_integer(
                "size_group", self.size_group, 1
            ):
                raise ValueError(
                    f"size_group={self.size_group} does not divide the {p} variables"
                )
            seen = (
                (self.size_group, p // self.size_group)
                if regul.endswith("vec")
                else None
            )
        elif regul == "l1linf-row-column":
            entries = np.arange(p * k).reshape(k, p)
            inner = Group([*entries.T, *entries], np.repeat([b, a], [p, k]), "linf")
            a = 1
            seen = (p * k,)
        elif regul.startswith("multi-task"):
            structure = _structure(str(self.kind), self.structure, p)
            inner, a, seen = _across_tasks(*structure, (p, k), (a, b)), 1, (p * k,)
        elif regul.startswith(("tree", "graph")):
            edges, weights, owned = _structure(str(self.kind), self.structure, p)
            inner = DAG(
                edges,
                weights,
                regul[-2:] if regul.endswith(("l0", "l2")) else norm,
                owned,
            )
            ridge = b * (regul == "graph-ridge")
        else:
            groups, shares = (
                self._groups(p)
                if "group" in regul
                else (1 if regul.startswith("l1l") else p, None)
            )
            b *= regul.startswith("sparse") or regul.endswith("+l1")
            inner, a = SparseGroup(groups, shares, norm, b / ((a + b) or 1)), a + b
        # A vanishing factor must not take these with it.
        if not a and (ridge or self.pos):
            inner, a = penalties.L1(0.0), 1
        return Modified(
            inner, ridge / (a or 1), bool(self.pos), bool(self.intercept), seen
        ).prepare(shape), a

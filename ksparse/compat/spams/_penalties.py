"""SPAMS's `regul` names, as penalties."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from ... import penalties
from ..._core.arguments import check_choice, check_integer, check_real
from ...penalties import DAG, Group, Penalty, SparseGroup
from ...penalties.modified import EachColumn, Modified
from ._arguments import refuse
from ._structures import across_tasks, read_structure

_ENTRYWISE = ("l0", "l1", "l2", "elastic-net", "none")
_ON_COLUMNS = (
    *("linf", "l2-not-squared", "l1-constraint", "fused-lasso"),
    *("group-lasso-l2", "group-lasso-linf"),
    *("sparse-group-lasso-l2", "sparse-group-lasso-linf"),
    *("trace-norm-vec", "rank-vec"),
)
_FLAT_ON_MATRICES = (
    *("l1l2", "l1linf", "l1l2+l1", "l1linf+l1", "l1linf-row-column"),
    *("trace-norm", "rank"),
)
_FLAT = (*_ENTRYWISE, *_ON_COLUMNS, *_FLAT_ON_MATRICES)
ON_MATRICES = (*_FLAT_ON_MATRICES, "multi-task-tree", "multi-task-graph")
_STRUCTURED = {
    None: (),
    "tree": ("tree-l0", "tree-l2", "tree-linf", "multi-task-tree"),
    "graph": ("graph", "graph-ridge", "graph-l2", "multi-task-graph"),
}


class _Term(NamedTuple):
    """factor * penalty(w) + ridge |w|^2 / 2, with w reshaped to `seen_as` if that is given."""

    penalty: Penalty
    factor: float
    ridge: float = 0.0
    seen_as: tuple[int, ...] | None = None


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

    def penalty(self, shape: tuple[int, ...]) -> tuple[Penalty, float]:
        """Return a penalty that is prepared for coefficients of this shape, and its factor."""
        penalty, factor = self.unprepared(shape)
        return penalty.prepare(shape), factor

    def unprepared(self, shape: tuple[int, ...]) -> tuple[Penalty, float]:
        regul = check_choice("regul", self.regul, (*_FLAT, *_STRUCTURED[self.kind]))
        for name in ("lambda1", "lambda2", "lambda3"):
            check_real(name, getattr(self, name), at_least=0)
        p = shape[0] - 1 if self.intercept else shape[0]
        k = shape[1] if len(shape) > 1 else 1
        if k > 1 and regul not in (*ON_MATRICES, *_ENTRYWISE):
            on_one, factor = self.unprepared(shape[:1])
            return EachColumn(on_one), factor
        inner, factor, ridge, seen_as = self._term(p, k)
        # A vanishing factor must not take these with it.
        if not factor and (ridge or self.pos):
            inner, factor = penalties.L1(0.0), 1
        modified = Modified(
            inner, ridge / (factor or 1), bool(self.pos), bool(self.intercept), seen_as
        )
        return modified, factor

    def _term(self, p: int, k: int) -> _Term:
        """Translate `regul` for p penalised variables in each of k columns."""
        a, b, c = float(self.lambda1), float(self.lambda2), float(self.lambda3)
        match self.regul:
            case "none":
                return _Term(penalties.L1(), 0)
            case "l0":
                return _Term(penalties.L0(), a)
            case "l1":
                return _Term(penalties.L1(), a)
            case "l2":
                return _Term(penalties.L2(), a)
            case "elastic-net":
                return _Term(penalties.L1(), a, ridge=b)
            case "l1-constraint":
                return _Term(penalties.L1Ball(a), 1)
            case "fused-lasso" if a:
                return _Term(penalties.TotalVariation(b / a), a, ridge=c)
            case "fused-lasso":
                return _Term(penalties.L1(), b, ridge=c)
            case "trace-norm" if k == 1 and not self.pos:
                # That is the vector's length.
                return _Term(Group(p), a)
            case "trace-norm" | "trace-norm-vec":
                return self._spectral(penalties.TraceNorm(), a, p)
            case "rank" | "rank-vec":
                return self._spectral(penalties.Rank(), a, p)
            case "l1linf-row-column":
                entries = np.arange(p * k).reshape(k, p)
                lines = Group([*entries.T, *entries], np.repeat([b, a], [p, k]), "linf")
                return _Term(lines, 1, seen_as=(p * k,))
            case regul if regul in _STRUCTURED[self.kind]:
                return self._structured(a, b, p, k)
        return self._grouped(a, b, p)

    def _spectral(self, penalty: Penalty, a: float, p: int) -> _Term:
        if self.pos:
            raise ValueError(
                f"ksparse lacks SPAMS's option pos for regul={self.regul!r}"
            )
        if not self.regul.endswith("vec"):
            return _Term(penalty, a)
        size = check_integer("size_group", self.size_group, 1)
        if p % size:
            raise ValueError(f"size_group={size} does not divide the {p} variables")
        return _Term(penalty, a, seen_as=(size, p // size))

    def _structured(self, a: float, b: float, p: int, k: int) -> _Term:
        structure = read_structure(
            str(self.kind), self.structure, p, bool(self.intercept)
        )
        if self.regul.startswith("multi-task"):
            return _Term(across_tasks(structure, p, k, a, b), 1, seen_as=(p * k,))
        edges, weights, owned = structure
        norm = self.regul[-2:] if self.regul.endswith(("l0", "l2")) else "linf"
        ridge = b if self.regul == "graph-ridge" else 0
        return _Term(DAG(edges, weights, norm, owned), a, ridge)

    def _grouped(self, a: float, b: float, p: int) -> _Term:
        regul, weights = self.regul, None
        groups: Any
        if "group" not in regul:  # Each row of a matrix, or a whole column.
            groups = 1 if regul in ON_MATRICES else p
        elif self.groups is not None:
            groups = np.ravel(self.groups)[:p]
        else:  # What is left over after whole blocks is free.
            groups = check_integer("size_group", self.size_group, 1)
            weights = 1.0 * (np.arange(-(-p // groups)) < p // groups)
        l1 = b if regul.startswith("sparse") or regul.endswith("+l1") else 0
        norm = "linf" if "linf" in regul else "l2"
        return _Term(SparseGroup(groups, weights, norm, l1 / ((a + l1) or 1)), a + l1)


_OWN = {field.name for field in fields(Regularizer)[2:]}
PROX_HINTS = "numThreads resetflow verbose clever eval"


def read_regularizer(
    hints: str, lacking: str, kind: str | None, structure: Any, options: dict[str, Any]
) -> Regularizer:
    """See `refuse` for the first two."""
    others = {name: value for name, value in options.items() if name not in _OWN}
    refuse(others, hints, lacking)
    own = {name: options[name] for name in _OWN & options.keys()}
    return Regularizer(kind, structure, **own)

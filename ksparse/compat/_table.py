"""The table of `capi.pxd`. Compiled clients import this module by name."""

from typing import Any

import numpy as np

from .. import penalties
from .._core.arguments import check_integer, check_real
from .._core.dispatch import load_extension
from ..penalties.prepared import WithL1


def _plan_prox(penalty: Any, n: int) -> dict[str, Any]:
    """The arguments of `_capi.Prox` for vectors of length n."""
    ones, kind = np.ones(check_integer("n", n, 1)), type(penalty)
    if kind is penalties.L1:
        return {"thresholds": penalty._by_entry(ones)}
    if kind in (penalties.ElasticNet, penalties.L2):
        return {"thresholds": penalty._ratio * ones, "ridge": 1 - penalty._ratio}
    plan: dict[str, Any] = {"thresholds": 0 * ones}
    if kind is penalties.L0:
        return plan | {"hard": True}
    if kind is penalties.L1Ball:
        return plan | {"radius": penalty._radius}
    if kind is penalties.TotalVariation:
        return plan | {"l1_after": check_real("l1", penalty.l1, at_least=0)}
    if kind not in (penalties.Group, penalties.SparseGroup, penalties.DAG):
        raise ValueError(f"the compiled interface has no prox for {kind.__name__}")
    operator = penalty._operator(n, 1)
    if isinstance(operator, WithL1):
        plan = {"thresholds": operator.l1 * ones, "factor": operator.factor}
        operator = operator.inner
    if operator.is_forest:
        return plan | {"forest": operator.forest_arguments()}
    if operator.norm == "linf":
        return plan | {"flow": operator.flow_arguments()}
    return plan | {"overlap": operator.overlap_arguments()}


TABLE = load_extension("compat._capi").table(_plan_prox)

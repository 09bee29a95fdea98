"""Proximal operators, and the fits that use them."""

from dataclasses import fields
from typing import Any

import numpy as np

from ... import losses
from ..._core.aliases import Array, Floats
from ..._core.arguments import check_choice
from ..._core.machine import thread_count
from ..._core.threads import team_of
from ..._core.validation import check_finite, result_type
from ...models.common.convergence import check_limits, warn_if_short
from ...solvers.linalg.design import Design
from ...solvers.proximal.fista import ProximalSolver
from ...solvers.proximal.risk import Risk
from ...solvers.stopping import Limits, Stop
from ._arguments import check_shape, columns, refuse
from ._penalties import ON_MATRICES, Regularizer

_PROX_HINTS = "numThreads resetflow verbose clever eval"
_FISTA_HINTS = (
    "L0 fixed_step gamma delta a b c it0 max_iter_backtracking compute_gram "
    "logName sqrt_step linesearch_mode inner_weights"
)
_LOSSES = (
    "square",
    "square-missing",
    "logistic",
    "weighted-logistic",
    "multi-logistic",
)

# The goal is set anew from the objective reached, less the share that it may yet fall.
_MOST_RESTARTS, _FORESEEN_FALL = 3, 0.9


def _regularizer(
    kind: str | None, structure: Any, options: dict[str, Any], hints: str, lacking: str
) -> Regularizer:
    names = {field.name for field in fields(Regularizer)[2:]}
    others = {name: value for name, value in options.items() if name not in names}
    refuse(others, hints, lacking)
    own = {name: options[name] for name in names & options.keys()}
    return Regularizer(kind, structure, **own)


def _prox(
    given: Any,
    kind: str | None,
    structure: Any,
    return_val_loss: bool,
    options: dict[str, Any],
) -> Any:
    regularizer = _regularizer(kind, structure, options, _PROX_HINTS, "transpose")
    U = columns(given, "U")
    points = [U] if regularizer.regul in ON_MATRICES else list(U.T)
    penalty, factor = regularizer.penalty(points[0].shape)
    results = [penalty.prox(u, factor) for u in points]
    V: Floats = np.asfortranarray(np.column_stack(results), result_type(given))
    if not return_val_loss:
        return V
    values = [factor * penalty.value(v) / (regularizer.lambda1 or 1) for v in results]
    return V, np.array(values, V.dtype)


def proximalFlat(U: Any, return_val_loss: bool = False, **options: Any) -> Any:
    """The v that minimises |u - v|^2 / 2 + the penalty, for each column or for all of U.

    On request also each penalty's value over `lambda1`. `options` are `regul`, `lambda1`
    to `lambda3`, `intercept`, `pos`, `size_group` and `groups`.
    """
    return _prox(U, None, None, return_val_loss, options)


def proximalTree(
    U: Any, tree: Any, return_val_loss: bool = False, **options: Any
) -> Any:
    """`proximalFlat`, with the penalties on a tree too."""
    return _prox(U, "tree", tree, return_val_loss, options)


def proximalGraph(
    U: Any, graph: Any, return_val_loss: bool = False, **options: Any
) -> Any:
    """`proximalFlat`, with the penalties on overlapping groups too."""
    return _prox(U, "graph", graph, return_val_loss, options)


def _terms(loss: str, Y: Floats, n_outputs: int) -> tuple[losses.Loss, Array, Floats]:
    """The loss, its targets, and the weight of each of its terms."""
    if loss == "square-missing":
        check_finite(Y[~np.isnan(Y)], "Y")
        return losses.Square(), np.nan_to_num(Y), 1.0 * ~np.isnan(Y)
    check_finite(Y, "Y")
    if loss == "square":
        return losses.Square(), Y, np.ones((len(Y), 1))
    even = np.full((len(Y), 1), 1 / len(Y))
    if loss == "multi-logistic":
        if Y.shape[1] > 1 or not np.isin(Y, np.arange(n_outputs)).all():
            raise ValueError(
                f"Y must be one column of classes from 0 to {n_outputs - 1}"
            )
        return losses.Softmax(), Y[:, 0].astype(np.intp), even
    if not np.isin(Y, (-1, 1)).all():
        raise ValueError(f"Y must hold -1 and 1 for loss={loss!r}")
    by_class = 1 / np.where(Y > 0, (Y > 0).sum(axis=0), (Y < 0).sum(axis=0))
    return losses.Logistic(), Y, even if loss == "logistic" else by_class


def _fit(
    design: Design,
    Y: Floats,
    W: Floats,
    regularizer: Regularizer,
    loss: str,
    limits: Limits,
    ista: bool,
) -> list[float]:
    """Updates W. Returns the objective, the dual, the relative gap and the iterations."""
    function, targets, weights = _terms(loss, Y, W.shape[1])
    if not weights.any(axis=0).all():
        raise ValueError("a column of Y has nothing but NaN")
    penalty, factor = regularizer.penalty(W.shape if W.shape[1] > 1 else W.shape[:1])
    total = float(weights.sum(axis=0).max())
    risk = Risk(function, targets, weights / total, W.shape[1])
    solver = ProximalSolver(design, risk, penalty, not ista)
    feasible = penalty.prox(W.reshape(solver.shape), 0).reshape(W.shape)
    solver.start_from(feasible, np.zeros(W.shape[1]), insist=True)
    scale, n_iter = solver.objective_at_zero, 0
    # SPAMS's tolerance is relative to the objective that it reaches.
    for _ in range(_MOST_RESTARTS):
        fit = solver.solve(factor / total, limits.after(n_iter), scale)
        scale, n_iter = _FORESEEN_FALL * fit.objective, n_iter + fit.outcome.n_steps
        if not (
            fit.outcome.converged and limits.goal(fit.objective) < fit.gap < np.inf
        ):
            break
    W[:] = fit.W
    advice = {Stop.STEPS: "raise max_it or tol"}
    warn_if_short(
        "FISTA", fit.outcome.scaled(total), advice, f"after {n_iter} iterations"
    )
    dual, relative_gap = fit.objective - fit.gap, fit.gap / (fit.objective or 1)
    return [total * fit.objective, total * dual, relative_gap, n_iter]


def _fista(
    given: Any,
    X: Any,
    W0: Any,
    kind: str | None,
    structure: Any,
    return_optim_info: bool,
    *,
    loss: str = "",
    max_it: int = 1000,
    tol: float = 1e-6,
    ista: bool = False,
    numThreads: int = -1,
    **options: Any,
) -> Any:
    hints = f"{_PROX_HINTS} {_FISTA_HINTS}"
    lacking = "transpose admm lin_admm subgrad log is_inner_weights"
    regularizer = _regularizer(kind, structure, options, hints, lacking)
    loss = check_choice("loss", loss, _LOSSES)
    Y = columns(given, "Y", finite=False)
    X = columns(X, "X", sparse=True)
    W = np.array(columns(W0, "W0"), order="F")
    width = max(2, W.shape[1] // Y.shape[1]) if loss == "multi-logistic" else 1
    check_shape("Y", Y.shape, (X.shape[0], Y.shape[1]))
    check_shape("W0", W.shape, (X.shape[1], width * Y.shape[1]))
    n_problems = 1 if regularizer.regul in ON_MATRICES and width == 1 else Y.shape[1]
    limits = check_limits(tol, max_it, None)
    with team_of(thread_count(numThreads)) as team:
        design = Design(X, np.zeros(len(Y)), None, False, team)
        problems = zip(
            np.split(Y, n_problems, axis=1),
            np.split(W, n_problems, axis=1),
            strict=True,
        )
        info = [
            _fit(design, y, w, regularizer, loss, limits, ista) for y, w in problems
        ]
    W = W.astype(result_type(given))
    return (W, np.array(info, W.dtype).T) if return_optim_info else W


def fistaFlat(
    Y: Any, X: Any, W0: Any, return_optim_info: bool = False, **options: Any
) -> Any:
    """The W that minimises `loss` + the penalty, starting from W0.

    On request also each problem's objective, dual, relative gap and iterations, as a
    column. `options` are `proximalFlat`'s, and `loss`, `max_it`, `tol` and `ista`.
    """
    return _fista(Y, X, W0, None, None, return_optim_info, **options)


def fistaTree(
    Y: Any, X: Any, W0: Any, tree: Any, return_optim_info: bool = False, **options: Any
) -> Any:
    """`fistaFlat`, with the penalties on a tree too."""
    return _fista(Y, X, W0, "tree", tree, return_optim_info, **options)


def fistaGraph(
    Y: Any, X: Any, W0: Any, graph: Any, return_optim_info: bool = False, **options: Any
) -> Any:
    """`fistaFlat`, with the penalties on overlapping groups too."""
    return _fista(Y, X, W0, "graph", graph, return_optim_info, **options)

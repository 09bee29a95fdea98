"""The fits of a loss and a penalty."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.special import xlogy

from ... import losses
from ..._core.aliases import Array, Floats, Matrix, MatrixLike
from ..._core.arguments import check_choice, check_real
from ..._core.docstrings import documented
from ..._core.exceptions import warn
from ..._core.machine import thread_count
from ..._core.threads import team_of
from ..._core.validation import check_finite, result_type
from ...losses.counts import AdditivePoisson
from ...models.common.convergence import check_limits, warn_if_short
from ...penalties.recipes import Recipe
from ...solvers.linalg.design import Design
from ...solvers.proximal.fista import ProximalSolver
from ...solvers.proximal.risk import Risk
from ...solvers.proximal.targets import solve_targets, suits_one_loop
from ...solvers.stopping import Limits, Outcome, Stop, worst
from ._arguments import check_shape, columns, is_empty
from ._memory import recipe_of
from ._penalties import ON_MATRICES, PROX_HINTS, Regularizer, read_regularizer

_HINTS = (
    "L0 fixed_step gamma a b c it0 max_iter_backtracking compute_gram logName sqrt_step "
    "linesearch_mode inner_weights admm lin_admm subgrad"
)
_LOSSES = (
    *("square", "square-missing", "poisson"),
    *("logistic", "weighted-logistic", "multi-logistic"),
)
_LEAST_MEAN = 1e-2  # Of `delta`. The Poisson loss is exact down to there.
# The goal is set anew from the objective reached, less the share that it may yet fall.
_MOST_RESTARTS, _FORESEEN_FALL = 3, 0.9

_for_fit = partial(
    read_regularizer, f"{PROX_HINTS} {_HINTS}", "transpose log is_inner_weights"
)


def _terms(
    loss: str, Y: Floats, n_outputs: int, delta: float = 1.0
) -> tuple[losses.Loss, Array, Floats]:
    """The loss, its targets, and the weight of each of its terms."""
    if loss == "square-missing":
        check_finite(Y[~np.isnan(Y)], "Y")
        if np.isnan(Y).all(axis=0).any():
            raise ValueError("a column of Y has nothing but NaN")
        return losses.Square(), np.nan_to_num(Y), 1.0 * ~np.isnan(Y)
    check_finite(Y, "Y")
    if loss == "square":
        return losses.Square(), Y, np.ones((len(Y), 1))
    if loss == "poisson":
        if Y.min() < 0:
            raise ValueError("Y must be at least 0 for loss='poisson'")
        background = check_real("delta", delta, above=0)
        return (
            AdditivePoisson(background, _LEAST_MEAN * background),
            Y,
            np.ones((len(Y), 1)),
        )
    even = np.full((len(Y), 1), 1 / len(Y))
    if loss == "multi-logistic":
        if Y.shape[1] > 1 or not np.isin(Y, np.arange(n_outputs)).all():
            raise ValueError(
                f"Y must be one column of classes from 0 to {n_outputs - 1}"
            )
        return losses.Softmax(), Y[:, 0].astype(np.intp), even
    if not (np.isin(Y, (-1, 1)).all() or np.isin(Y, (0, 1)).all()):
        raise ValueError(f"Y must hold -1 and 1, or 0 and 1, for loss={loss!r}")
    Y = np.where(Y > 0, 1.0, -1.0)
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
    delta: float,
) -> tuple[list[float], Outcome]:
    """Updates W. Returns the objective, the gap and the iterations, and how it ended."""
    function, targets, weights = _terms(loss, Y, W.shape[1], delta)
    if loss == "multi-logistic" and W.shape[1] == 1:
        # One class is always predicted right.
        W[:] = 0
        return [0, 0, 0], Outcome()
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
    W[:], objective = fit.W, total * fit.objective
    if isinstance(function, AdditivePoisson):
        if (design.X @ W).min() + function.background < function.floor:
            raise ValueError(
                "the Poisson mean X W + delta comes near 0 or below: "
                "pass pos=True and an X without negative entries"
            )
        objective += (
            Y - xlogy(Y, Y)
        ).sum()  # SPAMS leaves out the deviance's constant.
    return [objective, total * fit.gap, n_iter], fit.outcome.scaled(total)


def _fit_columns(
    X: Matrix,
    Y: Floats,
    W: Floats,
    recipe: Recipe | None,
    alpha: float,
    loss: str,
    limits: Limits,
    n_threads: int,
) -> Floats | None:
    """`solve_targets` on the columns, if the problem suits it."""
    if not (recipe and suits_one_loop(X, recipe, alpha)):
        return None
    _, targets, weights = _terms(loss, Y, 1)
    problems = X, targets.T, weights.T, loss.endswith("logistic")
    return solve_targets(*problems, recipe, alpha, W.T, limits, n_threads)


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
    delta: float = 1.0,
    numThreads: int = -1,
    **options: Any,
) -> Any:
    regularizer = _for_fit(kind, structure, options)
    loss = check_choice("loss", loss, _LOSSES)
    if is_empty(given) and is_empty(W0):
        nothing: Floats = np.zeros(W0.shape, result_type(given))
        return (nothing, nothing.reshape(4, 0)) if return_optim_info else nothing
    Y = columns(given, "Y", finite=False)
    X = columns(X, "X", sparse=True)
    W = np.array(columns(W0, "W0"), order="F")
    width = 1
    if loss == "multi-logistic":
        width = max(1, W.shape[1] // Y.shape[1])
        if (Y % 1 > 0).any():
            warn("Y holds fractions, which are cut to whole classes, as SPAMS does")
            Y = np.trunc(Y)
    check_shape("Y", Y.shape, (X.shape[0], Y.shape[1]))
    check_shape("W0", W.shape, (X.shape[1], width * Y.shape[1]))
    is_joint = regularizer.regul in ON_MATRICES and loss != "multi-logistic"
    n_problems = 1 if is_joint else Y.shape[1]
    limits, n_threads = check_limits(tol, max_it, None), thread_count(numThreads)
    report = None
    if (
        not ista
        and n_problems == W.shape[1]
        and loss not in ("poisson", "multi-logistic")
    ):
        recipe, alpha = recipe_of(_for_fit, kind, structure, options, len(W))
        report = _fit_columns(X, Y, W, recipe, alpha, loss, limits, n_threads)
    if report is None:
        report = np.tile([0, np.inf, 0], (n_problems, 1))
    (objectives, gaps, steps), outcomes = report.T, []
    left = np.flatnonzero(~(gaps <= limits.tol * objectives) | (gaps == np.inf))
    if left.size:
        Ys, Ws = (np.split(each, n_problems, axis=1) for each in (Y, W))
        with team_of(n_threads) as team:
            design = Design(X, np.zeros(len(Y)), None, False, team)
            for k in left.tolist():
                if (spent := int(steps[k])) == limits.max_steps:
                    outcomes.append(
                        limits.outcome(spent, gaps[k], limits.tol * objectives[k])
                    )
                    continue
                rest = limits.after(spent)
                report[k], outcome = _fit(
                    design, Ys[k], Ws[k], regularizer, loss, rest, ista, delta
                )
                steps[k] += spent
                outcomes.append(outcome)
        where = f"after {steps.max():.0f} iterations"
        warn_if_short(
            "FISTA", worst(outcomes), {Stop.STEPS: "raise max_it or tol"}, where
        )
    W = W.astype(result_type(given), copy=False)
    if not return_optim_info:
        return W
    relative = gaps / np.where(objectives == 0, 1, np.abs(objectives))
    return W, np.array(
        [objectives, objectives - gaps, relative, steps], W.dtype, order="F"
    )


@documented
def fistaFlat(
    Y: MatrixLike,
    X: MatrixLike,
    W0: MatrixLike,
    return_optim_info: bool = False,
    **options: Any,
) -> Any:
    """The W that minimises a loss of Y and X W, plus a penalty of `proximalFlat`.

    Parameters
    ----------
    Y : array of shape (m, n)
        The targets of each problem.
    X : array or sparse matrix of shape (m, p)
        The samples, one in each row.
    W0 : array of shape (p, n)
        The start. For "multi-logistic", each problem has a column for each class.
    return_optim_info : bool
        Whether to say how each fit ended.
    **options : dict
        - Those of `proximalFlat` give the penalty.
        - `loss` is "square", "square-missing", "poisson", "logistic", "weighted-logistic" or
          "multi-logistic". The Poisson loss adds `delta` (1) to X W.
        - `tol` (1e-6) is the duality gap to reach, relative to the objective, within
          `max_it` (1000) iterations. `ista` turns acceleration off.

    Returns
    -------
    W : ndarray, of the shape of W0
    info : ndarray of shape (4, n_problems), if `return_optim_info`
        Each problem's objective, dual objective, relative gap and iterations.

    References
    ----------
    Beck and Teboulle (2009), A fast iterative shrinkage-thresholding algorithm for
    linear inverse problems, SIAM J. Imaging Sci. 2(1).

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.compat import spams
    >>> Y, X, W0 = np.array([[3.0], [0.5]]), np.eye(2), np.zeros((2, 1))
    >>> spams.fistaFlat(Y, X, W0, loss="square", regul="l1").round(3).ravel()
    array([2., 0.])
    """
    return _fista(Y, X, W0, None, None, return_optim_info, **options)


@documented
def fistaTree(
    Y: MatrixLike,
    X: MatrixLike,
    W0: MatrixLike,
    tree: Mapping[str, Any],
    return_optim_info: bool = False,
    **options: Any,
) -> Any:
    """The W that minimises a loss of Y and X W, plus a penalty of `proximalTree`.

    The rest is as in `fistaFlat`.

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.compat import spams
    >>> Y, X, W0 = np.array([[3.0], [0.5]]), np.eye(2), np.zeros((2, 1))
    >>> _, tree, _ = spams.treeOfGroupStruct(spams.simpleGroupTree([1]))
    >>> spams.fistaTree(Y, X, W0, tree, loss="square", regul="tree-l2").round(3).ravel()
    array([2., 0.])
    """
    return _fista(Y, X, W0, "tree", tree, return_optim_info, **options)


@documented
def fistaGraph(
    Y: MatrixLike,
    X: MatrixLike,
    W0: MatrixLike,
    graph: Mapping[str, Any],
    return_optim_info: bool = False,
    **options: Any,
) -> Any:
    """The W that minimises a loss of Y and X W, plus a penalty of `proximalGraph`.

    The rest is as in `fistaFlat`.

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.compat import spams
    >>> Y, X, W0 = np.array([[3.0], [0.5]]), np.eye(2), np.zeros((2, 1))
    >>> graph = spams.graphOfGroupStruct(spams.simpleGroupTree([1]))
    >>> spams.fistaGraph(Y, X, W0, graph, loss="square", regul="graph").round(3).ravel()
    array([2., 0.])
    """
    return _fista(Y, X, W0, "graph", graph, return_optim_info, **options)

"""The results of cross-validation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.aliases import Floats
from .._core.docstrings import documented
from .._core.estimator import Estimator
from .._core.exceptions import InputTypeError
from .canvas import ACCENT, axes, count_above, fitted, last_step

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ERRORS = {
    "mse_path_": "mean squared error",
    "rmse_path_": "root mean squared error",
    "log_loss_path_": "log loss",
}


def _curve(
    ax: Any, values: Floats, by_fold: Floats, chosen: float, xlabel: str, ylabel: str
) -> Any:
    order = np.argsort(values)
    values, by_fold = values[order], by_fold[order]
    means = by_fold.mean(axis=1)
    error = by_fold.std(axis=1) / np.sqrt(max(1, by_fold.shape[1] - 1))
    marker = "." if len(values) < 30 else ""
    ax.plot(values, means, marker=marker, label="held-out mean")
    if by_fold.shape[1] > 1:
        band = means - error, means + error
        ax.fill_between(values, *band, alpha=0.2, linewidth=0, label="standard error")
    ax.axvline(chosen, color=ACCENT, linestyle="--", label=f"chosen: {chosen:.3g}")
    ax.set(xscale="log" if values[0] > 0 else "linear", xlabel=xlabel, ylabel=ylabel)
    ax.legend(frameon=False)
    return ax


def _tick(value: float) -> str:
    return f"{value:.0f}" if 100 <= value < 1e6 else f"{value:.2g}"


def _map(
    ax: Any, Cs: Floats, gammas: Floats, scores: Floats, chosen: tuple[float, float]
) -> Any:
    xs, x = np.unique(Cs, return_inverse=True)
    ys, y = np.unique(gammas, return_inverse=True)
    table = np.full((len(ys), len(xs)), np.nan)
    table[y, x] = scores
    # The worst corner would wash out the rest.
    low, high = np.nanpercentile(table, [20, 100])
    image = ax.imshow(table, "Blues", origin="lower", aspect="auto", clim=(low, high))
    ax.figure.colorbar(image, ax=ax, extend="min", label="mean score")
    if len(xs) <= 9 and len(ys) <= 12:
        for (i, j), score in np.ndenumerate(table):
            ink = "w" if score > (low + high) / 2 else "k"
            ax.text(j, i, f"{score:.3g}", ha="center", va="center", size=8, color=ink)
    frame_x = np.searchsorted(xs, chosen[0]) + np.array([-1, 1, 1, -1, -1]) / 2
    frame_y = np.searchsorted(ys, chosen[1]) + np.array([-1, -1, 1, 1, -1]) / 2
    ax.plot(frame_x, frame_y, color=ACCENT, linewidth=2, clip_on=False)
    for axis, values in ((ax.xaxis, xs), (ax.yaxis, ys)):
        ticks = range(0, len(values), 1 + len(values) // 10)
        axis.set_ticks(ticks, [_tick(values[k]) for k in ticks])
    ax.set(xlabel="C", ylabel="gamma")
    return ax


def _svm_search(model: Any, ax: Any) -> Any:
    """Draw the scores, with parameters other than C and gamma held at their best."""
    results, best = model.cv_results_, model.best_params_
    if "C" not in best:
        raise InputTypeError(f"expected a search over C, got one over {sorted(best)}")
    gammas = (name for name in best if name.endswith("gamma"))
    gamma = next((g for g in gammas if len(set(results[f"param_{g}"])) > 1), None)
    held = best.keys() - {"C", gamma}
    shown = [all(p[name] == best[name] for name in held) for p in results["params"]]

    def column(key: str) -> Floats:
        return np.array(results[key], float)[shown]

    folds = range(model.n_splits_)
    by_fold = np.column_stack([column(f"split{k}_test_score") for k in folds])
    Cs, ax = column("param_C"), axes(ax)
    if gamma is None:
        return _curve(ax, Cs, by_fold, best["C"], "C", "score")
    chosen = best["C"], best[gamma]
    return _map(ax, Cs, column(f"param_{gamma}"), by_fold.mean(axis=1), chosen)


def _logistic_scores(model: Any) -> tuple[Floats, int]:
    """The best `l1_ratio`'s by C and fold, and its place. scikit-learn has two layouts."""
    if isinstance(model.scores_, dict):
        table = next(iter(model.scores_.values()))
    else:
        table = model.scores_.swapaxes(1, 2)
    tables = table.reshape(len(table), len(model.Cs_), -1).T
    best = int(np.nanargmax(np.nanmax(tables.mean(axis=2), axis=1, initial=-np.inf)))
    return tables[best], best


def logistic_paths(model: Any) -> Floats:
    """The best `l1_ratio`'s coefficients, by fold, C, class and feature."""
    paths, best = model.coefs_paths_, _logistic_scores(model)[1]
    if isinstance(paths, dict):
        paths = np.stack(list(paths.values()), axis=-2)
        paths = paths.reshape(*paths.shape[:2], -1, *paths.shape[-2:]).swapaxes(1, 2)
    return paths[:, best, :, :, : model.n_features_in_]


def _logistic_search(model: Any, ax: Any) -> Any:
    chosen = float(np.ravel(model.C_)[0])
    ax = _curve(axes(ax), model.Cs_, _logistic_scores(model)[0], chosen, "C", "score")
    counts = np.count_nonzero(np.abs(logistic_paths(model)).sum(axis=2) > 0, axis=-1)
    count_above(ax, model.Cs_, np.median(counts, axis=0))
    return ax


@documented
def cv_results(model: Estimator, *, ax: Axes | None = None) -> Any:
    """Draw a fitted CV model's curve; or, if it searched both C and gamma, their map.

    Parameters
    ----------
    model : fitted CV model
        It may end a Pipeline. A linear one gets the number of features in use on top.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import ksparse
    >>> X, y = ksparse.datasets.load_digits(n_class=4)
    >>> print(ksparse.plot.cv_results(ksparse.LassoCV().fit(X, y)).get_xlabel())
    alpha
    """
    model = last_step(model)[0]
    if hasattr(model, "best_params_"):
        return _svm_search(model, ax)
    if hasattr(model, "Cs_"):
        return _logistic_search(model, ax)
    if hasattr(model, "scores_") and hasattr(model, "alphas_"):
        curve = model.alphas_, model.scores_, model.alpha_, "alpha", "score"
    else:
        curve = _errors_by_alpha(model)
    ax = _curve(axes(ax), *curve)
    ax.xaxis.set_inverted(True)
    if (kept := getattr(model, "_path", None)) and len(kept[0]):
        count_above(ax, kept[0], np.count_nonzero(kept[2].any(axis=1), axis=1))
    return ax


def _errors_by_alpha(model: Any) -> tuple[Floats, Floats, float, str, str]:
    name = next((name for name in _ERRORS if hasattr(model, name)), "mse_path_")
    errors = fitted(model, name, "a fitted CV model")
    grids = np.atleast_2d(model.alphas_ if hasattr(model, "alphas_") else model.alphas)
    tables = errors.reshape(np.size(getattr(model, "l1_ratio", 1)), grids.shape[1], -1)
    best = int(np.nanmin(tables.mean(axis=2), axis=1).argmin())
    chosen = float(np.ravel(model.alpha_)[0])
    return grids[best % len(grids)], tables[best], chosen, "alpha", _ERRORS[name]

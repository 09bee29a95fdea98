"""Paths, cross-validation results and ROC curves."""

from typing import Any

import numpy as np

from .. import metrics
from .._core.aliases import Floats
from .._core.validation import as_floats, check_vector
from ..models.svm.paths import AsymmetryPath, SVMPath
from .canvas import ACCENT, FAINT, axes, fitted

_NAMED, _MOST_LINES = 7, 400
_ERRORS = {
    "mse_path_": "mean squared error",
    "rmse_path_": "root mean squared error",
    "log_loss_path_": "log loss",
}


def _svm_path(traced: SVMPath | AsymmetryPath, ax: Any) -> Any:
    shares, positive = traced._shares_of_bounds(_MOST_LINES // 2)
    for marks, label, colour in zip(
        (~positive, positive), traced.classes_, ("C0", "C1"), strict=True
    ):
        for line in ax.plot(
            traced.knots, shares[:, marks], color=colour, linewidth=0.7, alpha=0.5
        )[:1]:
            line.set_label(f"class {label}")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    in_C = isinstance(traced, SVMPath)
    ax.set(
        xscale="log" if in_C else "linear",
        xlabel="C" if in_C else "C+ / (C+ + C-)",
        ylabel="dual coefficient / its bound",
    )
    return ax


def path(alphas: Any, coefs: Any = None, *, names: Any = None, ax: Any = None) -> Any:
    """Coefficients against alpha, as from `lasso_path` or `lars_path`; or an SVM's path.

    The seven largest are named. Several outputs are shown by each feature's norm. An SVM
    path is drawn for up to 200 of its samples.
    """
    if isinstance(alphas, SVMPath | AsymmetryPath):
        return _svm_path(alphas, axes(ax))
    W = as_floats(coefs, "coefs")
    if W.ndim not in (2, 3) or not W.size:
        raise ValueError(
            f"coefs must have a column for each alpha, got shape {W.shape}"
        )
    W = W if W.ndim == 2 else W[0] if len(W) == 1 else np.linalg.norm(W, axis=0)
    alphas = check_vector(alphas, "alphas", W.shape[1], "column")
    sizes = np.abs(W).max(axis=1)
    ax = axes(ax)
    order = np.argsort(-sizes, kind="stable")[
        : min(_MOST_LINES, np.count_nonzero(sizes))
    ]
    ax.axhline(0, color="0.3", linewidth=0.6)
    ax.plot(alphas, W[order[_NAMED:]].T, color=FAINT, linewidth=0.7)
    for j in order[:_NAMED]:
        ax.plot(
            alphas, W[j], label=f"x{j}" if names is None else str(np.asarray(names)[j])
        )
    if order.size:
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    # A homotopy ends at 0, and is straight between knots only on a linear scale.
    ax.set(
        xscale="log" if alphas.min() > 0 else "linear",
        xlabel="alpha",
        ylabel="coefficient",
    )
    ax.xaxis.set_inverted(True)
    return ax


def _curve(
    ax: Any, values: Floats, by_fold: Floats, chosen: float, xlabel: str, ylabel: str
) -> Any:
    order = np.argsort(values)
    values, by_fold = values[order], by_fold[order]
    means = by_fold.mean(axis=1)
    error = by_fold.std(axis=1) / np.sqrt(max(1, by_fold.shape[1] - 1))
    ax.plot(
        values,
        means,
        marker="." if len(values) < 30 else "",
        label="held-out mean",
    )
    if by_fold.shape[1] > 1:
        ax.fill_between(
            values,
            means - error,
            means + error,
            alpha=0.2,
            linewidth=0,
            label="standard error",
        )
    ax.axvline(chosen, color=ACCENT, linestyle="--", label=f"chosen: {chosen:.3g}")
    ax.set(xscale="log" if values[0] > 0 else "linear", xlabel=xlabel, ylabel=ylabel)
    ax.legend(frameon=False)
    return ax


def _search(model: Any, ax: Any) -> Any:
    """Other parameters are held at their best."""
    results, best = model.cv_results_, model.best_params_
    gamma = next(
        (
            name
            for name in best
            if name.endswith("gamma") and len(set(results[f"param_{name}"])) > 1
        ),
        None,
    )
    shown = np.array(
        [
            all(p[name] == best[name] for name in best if name not in ("C", gamma))
            for p in results["params"]
        ]
    )
    Cs = np.array(results["param_C"], float)[shown]
    by_fold = np.transpose(
        [results[f"split{k}_test_score"] for k in range(model.n_splits_)]
    )[shown]
    if gamma is None:
        return _curve(ax, Cs, by_fold, best["C"], "C", "score")
    (xs, x), (ys, y) = (
        np.unique(v, return_inverse=True)
        for v in (Cs, np.array(results[f"param_{gamma}"], float)[shown])
    )
    table = np.full((len(ys), len(xs)), np.nan)
    table[y, x] = by_fold.mean(axis=1)
    # The worst corner would wash out the rest.
    low, high = np.nanpercentile(table, [20, 100])
    image = ax.imshow(
        table, origin="lower", aspect="auto", vmin=low, vmax=high, cmap="Blues"
    )
    ax.figure.colorbar(image, ax=ax, extend="min", label="mean score")
    for (row, col), score in (
        np.ndenumerate(table) if len(xs) <= 9 and len(ys) <= 12 else ()
    ):
        ax.text(
            col,
            row,
            f"{score:.3g}",
            ha="center",
            va="center",
            fontsize=8,
            color="w" if score > (low + high) / 2 else "k",
        )
    col, row = np.searchsorted(xs, best["C"]), np.searchsorted(ys, best[gamma])
    ax.plot(
        col + np.array([-1, 1, 1, -1, -1]) / 2,
        row + np.array([-1, -1, 1, 1, -1]) / 2,
        color=ACCENT,
        linewidth=2,
        clip_on=False,
    )
    for axis, name, values in ((ax.xaxis, "C", xs), (ax.yaxis, "gamma", ys)):
        every = 1 + len(values) // 10
        axis.set_ticks(
            range(0, len(values), every),
            [
                f"{value:.0f}" if 100 <= value < 1e6 else f"{value:.2g}"
                for value in values[::every]
            ],
        )
        axis.set_label_text(name)
    return ax


def cv_results(model: Any, *, ax: Any = None) -> Any:
    """A fitted CV model's curve; or, if it searched both C and gamma, their map."""
    if hasattr(model, "best_params_"):
        return _search(model, axes(ax))
    if hasattr(model, "Cs_"):  # Logistic regression, whose table has two layouts.
        legacy, n = isinstance(model.scores_, dict), len(model.Cs_)
        table = (
            next(iter(model.scores_.values()))
            if legacy
            else model.scores_.swapaxes(1, 2)
        )
        tables = table.reshape(len(table), n, -1).T
        best = tables.mean(axis=2).max(axis=1).argmax()
        return _curve(
            axes(ax),
            model.Cs_,
            tables[best],
            float(np.ravel(model.C_)[0]),
            "C",
            "score",
        )
    name = next((name for name in _ERRORS if hasattr(model, name)), "mse_path_")
    errors = fitted(model, name, "a fitted CV model")
    grids = np.atleast_2d(model.alphas_ if hasattr(model, "alphas_") else model.alphas)
    tables = errors.reshape(np.size(getattr(model, "l1_ratio", 1)), grids.shape[1], -1)
    best = int(np.nanmin(tables.mean(axis=2), axis=1).argmin())
    chosen = float(np.ravel(model.alpha_)[0])
    ax = _curve(
        axes(ax), grids[best % len(grids)], tables[best], chosen, "alpha", _ERRORS[name]
    )
    ax.xaxis.set_inverted(True)
    return ax


def roc(
    fpr: Any,
    tpr: Any,
    *,
    label: str = "ROC",
    hull: bool = True,
    ax: Any = None,
    **costs: float,
) -> Any:
    """An ROC curve and its convex hull.

    Given any of `metrics.best_operating_point`'s costs or prior, also that point and
    lines of equal expected cost.
    """
    corners, ax = metrics.roc_convex_hull(fpr, tpr), axes(ax, (5, 5))
    if not ax.lines:
        ax.plot([0, 1], [0, 1], color=FAINT, linewidth=0.8)
    (line,) = ax.plot(fpr, tpr, label=label)
    if hull:
        ax.plot(
            *corners,
            "--",
            color=line.get_color(),
            linewidth=1,
            label=f"its hull, area {metrics.auc(*corners):.3f}",
        )
    if costs:
        best, cost = metrics.best_operating_point(*corners, **costs)
        at = np.array(
            [
                [metrics.best_operating_point([x], [y], **costs)[1] for x in (0, 1)]
                for y in (0, 1)
            ]
        )
        if at.max() > cost:
            levels = cost + (at.max() - cost) * np.array([1e-9, 0.15, 0.3, 0.45])
            ax.contour(
                [0, 1],
                [0, 1],
                at,
                levels,
                colors=ACCENT,
                linewidths=0.7,
                linestyles=":",
            )
            ax.plot(
                [],
                [],
                ":",
                color=ACCENT,
                linewidth=0.7,
                label=f"equal cost, every {levels[1] - cost:.2g}",
            )
        ax.plot(
            corners[0][best],
            corners[1][best],
            "o",
            color=ACCENT,
            label=f"least cost, {cost:.3g}",
        )
    ax.set(
        xlim=(-0.02, 1.02),
        ylim=(-0.02, 1.02),
        aspect="equal",
        xlabel="false positive rate",
        ylabel="true positive rate",
    )
    ax.legend(loc="lower right")
    return ax

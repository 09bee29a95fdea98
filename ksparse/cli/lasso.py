"""Select a data file's features by a cross-validated Lasso, and write the model."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .. import plot
from .._core.aliases import Floats, Matrix
from .._core.command import Command, Flag, Options, integer, number
from .._core.threads import team_of
from ..io.archive import save
from ..io.files import check_writable
from ..io.svmlight import read_data, single_labels
from ..models.linear.base import check_design
from ..models.linear.elastic_net_cv import ElasticNetCV
from ..models.tables.features import feature_names, features_of, learn_features
from ..solvers.linalg.design import Design
from .figures import PLOT, check_plot, save_plot
from .folds import FOLDS, shuffled_folds
from .table_flags import TRAINING, is_table
from .tables import read_problem

COMMAND = Command(
    "lasso",
    "DATA [MODEL]",
    [
        FOLDS,
        Flag("-n ALPHAS", "alphas", "on the path (100)", integer, 100),
        Flag(
            "--eps RATIO",
            "eps",
            "of the last alpha to the first (0.001; 0.01 on wide data)",
            number,
        ),
        Flag("--l1-ratio R", "l1_ratio", "below 1, an elastic net (1)", number, 1.0),
        Flag(
            "--standardize", "standardize", "weigh each feature's penalty by its spread"
        ),
        Flag("--one-se", "one_se", "take the sparsest model within one standard error"),
        PLOT,
        *TRAINING,
        Flag("-q", "quiet", "print nothing"),
    ],
    "--standardize train.txt my.ksparse",
)


def _spreads(X: Matrix, y: Floats) -> Floats:
    """Each column's standard deviation, or 1 if it is constant."""
    with team_of(1) as team:
        squares = Design(X, y, None, True, team).curvatures
    return np.where(squares > 0, np.sqrt(squares / len(y)), 1)


def _draw_path(model: ElasticNetCV, X: Matrix, y: Floats, names: Any, ax: Any) -> None:
    spreads: Any = model.penalty_weights
    alphas, coefs, *_ = model.path(
        X,
        y,
        l1_ratio=model.l1_ratio_,
        alphas=model.alphas_,
        penalty_weights=spreads,
        fit_intercept=True,
        max_iter=model.max_iter,
    )
    if spreads is None:
        plot.path(alphas, coefs, names=names, ax=ax)
    else:
        plot.path(alphas, coefs * spreads[:, None], names=names, ax=ax)
        ax.set_ylabel("standardised coefficient")


def _report(model: ElasticNetCV, names: Any, centres: Any = 0, scales: Any = 1) -> None:
    """In the units that the features had before they were centred and scaled."""
    errors = model.mse_path_.reshape(len(model.alphas_), -1)
    error = errors[model.alphas_ == model.alpha_][0].mean()
    selected, coef = np.flatnonzero(model.coef_), model.coef_ / scales
    print(f"alpha = {model.alpha_:g}")
    print(f"Cross Validation Mean squared error = {error:g}")
    print(
        f"Selected {len(selected)} of {len(coef)} features, "
        f"with intercept {model.intercept_ - np.sum(coef * centres):g}"
    )
    for j in selected.tolist():
        print(f"{names[j]}:{coef[j]:g}")


def _search(options: Options, X: Matrix, y: Floats, standardize: bool) -> ElasticNetCV:
    default_eps = 1e-2 if X.shape[1] > len(y) else 1e-3  # As the flag's help says.
    model = ElasticNetCV(
        l1_ratio=options["l1_ratio"],
        eps=default_eps if options["eps"] is None else options["eps"],
        alphas=options["alphas"],
        cv=shuffled_folds(options["folds"], X, y, stratify=False),
        one_standard_error=bool(options["one_se"]),
        penalty_weights=_spreads(X, y) if standardize else None,
        max_iter=100_000,
        verbose=sys.stderr.isatty() and not options["quiet"],
    ).fit(X, y)
    # The folds' rows would swell the archive.
    return model.set_params(cv=options["folds"], verbose=False)


def run(options: Options) -> None:
    target = options["model"] or f"{Path(options['data']).name}.ksparse"
    check_writable(target, keep=[options["data"]])
    check_plot(options["plot"])
    names: Any
    if is_table(options):
        problem = read_problem(options, classifies=False)
        features, y = learn_features(problem.cells, problem.levels), problem.y
        X = features_of(problem.cells, features)
        names = feature_names(features, problem.levels, problem.names)
        model, units = (
            _search(options, X, y, False),
            [features["centre"], features["scale"]],
        )
        save(problem.wrap(model, features), target)
    else:
        lines = read_data(options["data"], base=0)
        # The model's columns are those of `io.load_svmlight`, unless there is an index 0.
        y, first = single_labels(lines), int(lines.X.indices.all())
        X = check_design(lines.X[:, first:])
        model, units = _search(options, X, y, bool(options["standardize"])), []
        # For `predict`.
        names, model._first_index = first + np.arange(X.shape[1]), first
        save(model, target)
    if options["plot"]:
        draw_path = partial(_draw_path, model, X, y, names)
        save_plot(options["plot"], draw_path, partial(plot.cv_results, model))
    if not options["quiet"]:
        _report(model, names, *units)

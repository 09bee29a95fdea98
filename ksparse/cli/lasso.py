"""Select a data file's features by a cross-validated Lasso, and write the model."""

import sys
from functools import partial
from pathlib import Path

import numpy as np

from .. import plot
from .._core.command import Command, Flag, Options, integer, number
from ..io.archive import save
from ..io.files import check_writable
from ..io.svmlight import read_data, single_labels
from ..models.linear.base import check_design
from ..models.linear.elastic_net_cv import ElasticNetCV
from .figures import PLOT, check_plot, save_plot
from .svm_data import shuffled_folds

COMMAND = Command(
    "lasso",
    "DATA [MODEL]",
    [
        Flag("-v FOLDS", "folds", "for cross-validation (5)", integer, 5),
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
        Flag("-q", "quiet", "print nothing"),
    ],
    "--standardize train.txt my.ksparse",
)


def run(options: Options) -> None:
    target = options["model"] or f"{Path(options['data']).name}.ksparse"
    check_writable(target)
    check_plot(options["plot"])
    lines = read_data(options["data"], base=0)
    # The model's columns are those of `io.load_svmlight`, unless there is an index 0.
    y, first = single_labels(lines), int(lines.X.indices.all())
    X, spreads = check_design(lines.X[:, first:]), None
    if options["standardize"]:
        means, counts = np.asarray(X.mean(axis=0)).ravel(), np.diff(X.indptr)
        squares = np.bincount(
            np.repeat(np.arange(len(means)), counts),
            (X.data - means.repeat(counts)) ** 2,
            len(means),
        )
        spreads = np.sqrt((squares + (len(y) - counts) * means**2) / len(y))
        spreads[spreads == 0] = 1
    model = ElasticNetCV(
        l1_ratio=options["l1_ratio"],
        eps=(1e-2 if X.shape[1] > len(y) else 1e-3)
        if options["eps"] is None
        else options["eps"],
        alphas=options["alphas"],
        cv=shuffled_folds(options["folds"], X, y, stratify=False),
        one_standard_error=bool(options["one_se"]),
        penalty_weights=spreads,
        max_iter=100_000,
        verbose=sys.stderr.isatty() and not options["quiet"],
    ).fit(X, y)
    vars(model).update(cv=options["folds"], verbose=False, _first_index=first)
    save(model, target)
    if options["plot"]:
        shared: Options = {
            "l1_ratio": model.l1_ratio_,
            "alphas": model.alphas_,
            "penalty_weights": spreads,
        }
        alphas, coefs, _ = model.path(
            X, y, fit_intercept=True, max_iter=model.max_iter, **shared
        )[:3]
        coefs, names = (
            coefs * (1 if spreads is None else spreads[:, None]),
            np.arange(len(coefs)) + first,
        )
        save_plot(
            options["plot"],
            partial(plot.path, alphas, coefs, names=names),
            partial(plot.cv_results, model),
        )
    if options["quiet"]:
        return
    errors = model.mse_path_.reshape(len(model.alphas_), -1).mean(axis=1)
    selected = np.flatnonzero(model.coef_)
    print(f"alpha = {model.alpha_:g}")
    print(
        f"Cross Validation Mean squared error = {errors[model.alphas_ == model.alpha_][0]:g}"
    )
    print(
        f"Selected {len(selected)} of {X.shape[1]} features, with intercept {model.intercept_:g}"
    )
    for j in selected.tolist():
        print(f"{j + first}:{model.coef_[j]:g}")

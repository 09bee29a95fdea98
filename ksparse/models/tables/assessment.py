"""How well a family predicts rows that it has not seen, and which columns it needs for that.

The error is the squared one: of the number, or of the classes' probabilities (Brier's score).
Unlike accuracy, it still tells models apart when one class is rare.
"""

from dataclasses import dataclass

import numpy as np

from ..._core.aliases import Array, Floats, Indices
from ..._core.progress import Progress
from .families import fit_family
from .model import TableModel
from .problem import TableProblem

_MOST_SHUFFLED_ROWS = 2000  # Over all the folds, for the columns' importances.
_CELLS_A_PREDICTION = 1 << 22  # Of the shuffled copies that are predicted in one call.
_MOST_SHUFFLED_COLUMNS = 500


@dataclass(frozen=True)
class Assessment:
    rows: Indices  # Those that were held out.
    folds: Indices  # The fold of each.
    outputs: Floats  # Its predicted number, or its probability of each class.
    truth: Floats  # The same, as they should be.
    harms: Floats  # By column, the rise in the error when it is shuffled. NaN if not measured.

    @property
    def errors(self) -> Floats:
        return ((self.outputs - self.truth) ** 2).sum(axis=1)

    @property
    def spread(self) -> float:
        """The error of the best constant."""
        return float(self.truth.var(axis=0).sum())


def _outputs(model: TableModel, cells: Floats, classes: Array | None) -> Floats:
    if classes is None:
        return model._apply(model.model_.predict, cells)[:, None]
    table = np.zeros((len(cells), len(classes)))  # A fold may lack a class.
    table[:, classes.searchsorted(model.model_.classes_)] = model._apply(
        model.model_.predict_proba, cells
    )
    return table


def _used_columns(model: TableModel) -> Indices:
    inner, features = model.model_, model._features
    if hasattr(inner, "feature_importances_"):
        return np.flatnonzero(inner.feature_importances_)
    if features is None:
        return np.arange(len(model._levels))
    used = (
        np.atleast_2d(inner.coef_).any(axis=0)
        if hasattr(inner, "coef_")
        else slice(None)
    )
    return np.unique(features["column"][used])


def _harms(
    model: TableModel, cells: Floats, truth: Floats, classes: Array | None
) -> Floats:
    (n, p), used = cells.shape, _used_columns(model)
    if len(used) > _MOST_SHUFFLED_COLUMNS:
        return np.full(p, np.nan)
    rng, harms = np.random.default_rng(0), np.zeros(p)
    base = ((_outputs(model, cells, classes) - truth) ** 2).sum() / n
    for some in np.array_split(used, 1 + len(used) * cells.size // _CELLS_A_PREDICTION):
        copies = np.tile(cells, (len(some), 1, 1))
        copies[np.arange(len(some)), :, some] = rng.permuted(cells[:, some].T, axis=1)
        if len(some):
            outputs = _outputs(model, copies.reshape(-1, p), classes).reshape(
                len(some), n, -1
            )
            harms[some] = ((outputs - truth) ** 2).sum(axis=(1, 2)) / n - base
    return harms


def assess(
    family: str,
    problem: TableProblem,
    n_folds: int,
    n_run: int,
    by_column: bool,
    verbose: bool,
) -> Assessment:
    """On the first `n_run` folds. Each tunes its own model, so the scores are not flattered."""
    classes = np.unique(problem.y) if problem.classifies else None
    truth = (
        problem.y[:, None] if classes is None else 1.0 * (problem.y[:, None] == classes)
    )
    folds, outputs, harms = problem.folds(n_folds)[:n_run], [], []
    with Progress(family, len(folds), verbose) as progress:
        for train, test in folds:  # One at a time, since each fit uses every core.
            model = fit_family(family, problem.on(train))
            outputs.append(_outputs(model, problem.cells[test], classes))
            few = np.random.default_rng(0).permutation(test)[
                : 2 + _MOST_SHUFFLED_ROWS // len(folds)
            ]
            harms.append(
                _harms(model, problem.cells[few], truth[few], classes)
                if by_column
                else np.full(len(problem.names), np.nan)
            )
            progress.advance()
    rows = np.concatenate([test for _, test in folds])
    places = np.arange(len(folds)).repeat([len(each) for each in outputs])
    return Assessment(
        rows, places, np.vstack(outputs), truth[rows], np.mean(harms, axis=0)
    )

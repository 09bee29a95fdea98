"""`predict` for any stored model, on a table or on LIBSVM's rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Array, Floats, Matrix
from .._core.command import Options
from .._core.estimator import Estimator, Regressor
from .._core.exceptions import warn
from .._core.sparse_arrays import csr
from .._core.validation import check_matrix
from ..compat._linear_training import linear_predictions
from ..compat._linear_types import model as linear_model
from ..compat._scores import summary
from ..compat._svm_types import svm_model
from ..io.cells import as_text_cell
from ..io.files import write_text
from ..models.common.linear_model import LinearModel
from ..models.tables.model import TableModel
from .predict_rows import as_svm_predict, rows_for
from .predict_table import read_for, table_summary, write_table
from .table_flags import is_table


@dataclass(frozen=True)
class _Answers:
    predicted: Array
    regresses: bool
    is_scored: bool = (
        True  # Whether labels are what it predicts, unlike clusters or codes.
    )
    probabilities: Floats | None = None
    classes: Any = None


def _answers(model: Any, X: Any, options: Options) -> _Answers:
    wanted, inner = options["probability"], getattr(model, "model_", model)
    if isinstance(model, linear_model):
        labels, values = linear_predictions(model._file, check_matrix(X), wanted)
        labels = labels if model.is_regression_model() else labels.astype(int)
        return _Answers(
            labels,
            model.is_regression_model(),
            True,
            values if wanted else None,
            model.label,
        )
    if isinstance(model, svm_model):
        labels, values = model._predict(X, wanted and model.is_probability_model())
        inner, has_classes = (
            model._estimator,
            bool(model.label and model.is_probability_model()),
        )
        if has_classes or not wanted:
            return _Answers(
                labels,
                isinstance(inner, Regressor),
                True,
                values if wanted else None,
                model.label,
            )
    if wanted and not hasattr(model, "predict_proba"):
        raise ValueError(
            f"{options['model']} has no probabilities: its model is {inner!r}"
        )
    if not hasattr(model, "predict"):
        codes = model.transform(X)
        return _Answers(
            codes.toarray() if sp.issparse(codes) else np.asarray(codes), False, False
        )
    classes, regresses = getattr(model, "classes_", None), isinstance(inner, Regressor)
    is_scored = regresses or classes is not None or inner._kind == "outlier_detector"
    probabilities = model.predict_proba(X) if wanted else None
    return _Answers(
        np.asarray(model.predict(X)), regresses, is_scored, probabilities, classes
    )


def _on_the_models_columns(model: Any, X: Matrix) -> Any:
    """Index 1 is column 0, as in `io.load_svmlight`. Columns that the file lacks are zero."""
    first = getattr(model, "_first_index", 1)
    width = getattr(model, "n_features_in_", max(1, X.shape[1] - first))
    kept = csr(X[:, first : first + width])
    if kept.nnz < X.nnz and not isinstance(model, LinearModel):
        warn(
            f"the model reads the indices {first} to {first + width - 1}, and others are ignored"
        )
    kept.resize(X.shape[0], width)
    needs_array = (
        "dense_only" in getattr(model, "_traits", ())
        or getattr(model, "kernel", "") == "precomputed"
    )
    return kept.toarray() if needs_array else kept


def _word(value: Any) -> str:
    return (
        f"{value:.17g}" if isinstance(value, int | float) else str(as_text_cell(value))
    )


def _write_lines(path: str, found: _Answers) -> None:
    rows = [
        [*map(_word, row)]
        for row in found.predicted.reshape(len(found.predicted), -1).tolist()
    ]
    if found.probabilities is not None:
        for row, chances in zip(rows, found.probabilities.tolist(), strict=True):
            row.extend(f"{p:g}" for p in chances)
        rows.insert(0, ["labels", *map(_word, np.asarray(found.classes).tolist())])
    with write_text(path) as file:
        file.write("".join(" ".join(row) + "\n" for row in rows).encode())


def predict_any(model: Any, options: Options) -> list[str]:
    """Writes the output, and returns the lines to print."""
    applies = isinstance(model, Estimator) and any(
        hasattr(model, m) for m in ("predict", "transform")
    )
    if not (applies or isinstance(model, TableModel | svm_model | linear_model)):
        raise ValueError(
            f"{options['model']} holds a {type(model).__name__}, which predicts nothing"
        )
    if is_table(options) or isinstance(model, TableModel):
        if options["ranges"]:
            raise ValueError("-r is for LIBSVM's rows, and not for a table")
        X, y = read_for(model, options)
        found = _answers(model, X, options)
        write_table(
            options["output"],
            model,
            found.predicted,
            found.probabilities,
            found.classes,
        )
        is_scored = y is not None and found.is_scored
        return table_summary(y, found.predicted, found.regresses) if is_scored else []
    if isinstance(model, svm_model):
        return as_svm_predict(model._estimator, options)
    X, labels = rows_for(
        model, options, knows_its_indices=hasattr(model, "_first_index")
    )
    _write_lines(
        options["output"],
        found := _answers(model, _on_the_models_columns(model, X), options),
    )
    are_numbers = found.predicted.dtype.kind in "biuf" and found.predicted.ndim == 1
    if labels is None or not (found.is_scored and are_numbers):
        return []
    return summary(found.regresses, labels, found.predicted)

"""`predict` for a table: its columns are matched by name, and it writes a table."""

from pathlib import Path
from typing import Any

import numpy as np

from .._core.aliases import Array, Floats
from .._core.command import Options
from .._core.encoding import Levels
from .._core.exceptions import warn
from .._core.extras import require
from ..compat._scores import summary
from ..io.cells import as_text_cell, read_columns
from ..io.files import write_text
from ..io.table import find_column, require_column
from .tables import read_text_cells


def _levels_of(model: Any) -> Levels:
    """Of a model that reads tables itself; else nothing."""
    state = getattr(getattr(model, "kernel_", None), "state", None) or {}
    return getattr(model, "_levels", None) or state.get("levels") or []


def _width_of(model: Any) -> int | None:
    """The number of its columns; or, for the other tools' models, its largest index."""
    if hasattr(model, "_vectors"):
        return int(model._vectors.shape[1]) - 1
    if getattr(model, "_any_width", False):
        return int(model.support_vectors_.shape[1])
    return getattr(model, "n_features_in_", getattr(model, "nr_feature", None))


def read_for(model: Any, options: Options) -> tuple[Any, Any]:
    """The model's input; and the target, or None if the table has none."""
    path, (cells, rules) = options["data"], read_text_cells(options)
    given, target = list(cells), None
    if options["target"] is not None:
        target = require_column(path, given, options["target"])
    elif hasattr(model, "target_"):
        target = find_column(path, given, model.target_)
    names = getattr(model, "feature_names_in_", None)
    if names is None:
        columns = [name for name in given if name != target]
    else:
        columns = [require_column(path, given, name) for name in names]
    texts = {
        name for name, known in zip(columns, _levels_of(model), strict=False) if known
    }
    wanted = dict.fromkeys([*columns, target] if target else columns)
    table = read_columns(cells[list(wanted)], texts, rules)
    X = table[columns] if names is None else table[columns].set_axis(names, axis=1)
    if names is None and len(columns) > (width := _width_of(model) or len(columns)):
        warn(
            f"{path} has {len(columns)} columns, and the model knows {width}: if one is the "
            "target, name it with --target"
        )
    if names is None and all(kind.kind in "iuf" for kind in X.dtypes):
        X = X.to_numpy(float)
    return X, None if target is None else table[target]


def write_table(
    path: str, model: Any, predicted: Array, probabilities: Floats | None, classes: Any
) -> None:
    """A row for each row of the input. A name that ends in .tsv gets tabs."""
    name, values = (
        getattr(model, "target_", "prediction"),
        predicted.reshape(len(predicted), -1),
    )
    columns = {}
    for k, column in enumerate(values.T):
        distinct, places = np.unique(column, return_inverse=True)
        if column.dtype.kind in "OU":
            column = np.array(
                [as_text_cell(each) for each in distinct.tolist()], object
            )[places]
        columns[as_text_cell(name if values.shape[1] == 1 else f"{name} {k + 1}")] = (
            column
        )
    if probabilities is not None:
        columns |= {
            f"P({label})": p for label, p in zip(classes, probabilities.T, strict=True)
        }
    separator = "\t" if ".tsv" in Path(path.lower()).suffixes else ","
    text = (
        require("pandas", "table").DataFrame(columns).to_csv(sep=separator, index=False)
    )
    with write_text(path) as file:
        file.write(text.encode())


def table_summary(y: Any, predicted: Array, regresses: bool) -> list[str]:
    """The scores on the rows whose target is known."""
    known = y.notna().to_numpy()
    if (
        not known.any()
        or predicted.ndim > 1
        or (regresses and y.dtype.kind not in "iuf")
    ):
        return []
    truth = y.to_numpy()[known]
    if predicted.dtype.kind in "OU":
        truth = truth.astype(str)
    return summary(regresses, truth, predicted[known])

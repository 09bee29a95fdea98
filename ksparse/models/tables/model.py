"""A model together with the way that it reads a table."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from ..._core.aliases import Array, Floats, SamplesLike
from ..._core.encoding import UNSEEN, Levels, decode, encode
from ..._core.exceptions import InputTypeError, warn
from ..._core.extras import require
from ..._core.stored import Stored, public
from ..._core.validation import feature_names
from .features import Features, features_of


def as_frame(cells: Floats, levels: Levels, names: list[str]) -> Any:
    """For a model that reads tables itself. Levels that spell numbers must stay levels."""
    pandas, columns = require("pandas", "table"), {}
    for name, column, known in zip(names, cells.T, levels, strict=True):
        columns[name] = column
        if known is not None:
            columns[name] = pandas.Categorical(decode(column[:, None], [known])[:, 0])
    return pandas.DataFrame(columns)


@public()
class TableModel(Stored):
    """What ``ksparse fit`` writes, as do ``tune`` and ``lasso`` for a table.

    It holds a fitted model, and the encoding and the scaling of the table's columns. Get one from
    `io.load`, and give it a DataFrame as `io.load_table` reads it.

    Attributes
    ----------
    model_ : estimator
        The fitted model, which reads the encoded columns.
    feature_names_in_ : ndarray of str
        The columns that it reads. A table may have others, and any order.
    target_ : str
        The name of the column that it predicts.
    classes_ : ndarray, or None for a regression
        The labels, sorted.

    Examples
    --------
    >>> import subprocess, sys
    >>> from pathlib import Path
    >>> from ksparse import io
    >>> rows = [f"{size},{'ab'[size > 20]}" for size in range(40)]
    >>> _ = Path("t.csv").write_text("\\n".join(["size,kind", *rows]))
    >>> command = "fit t.csv --target kind --model svm -o model"
    >>> _ = subprocess.check_output([sys.executable, "-m", "ksparse", *command.split()])
    >>> print(io.load("model").target_)
    kind
    """

    model_: Any
    feature_names_in_: Array
    target_: str
    _levels: Levels
    _features: Features | None  # None if the model reads a table's cells itself.

    @classmethod
    def _of(
        cls,
        model: Any,
        names: list[str],
        target: str,
        levels: Levels,
        features: Features | None,
    ) -> Self:
        made = cls()
        made.model_, made.feature_names_in_, made.target_ = (
            model,
            np.array(names, object),
            target,
        )
        made._levels, made._features = levels, features
        return made

    def __repr__(self) -> str:
        return f"TableModel({self.model_!r}, target={self.target_!r})"

    @property
    def classes_(self) -> Array | None:
        return getattr(self.model_, "classes_", None)

    def _cells(self, X: Any) -> Floats:
        if (given := feature_names(X)) is None:
            raise InputTypeError(
                "X must be a DataFrame, whose columns are matched by name"
            )
        names = self.feature_names_in_.tolist()
        if lacking := set(names).difference(given):
            raise ValueError(f"X lacks the column {min(lacking, key=names.index)!r}")
        cells = encode(X[names], self._levels, type(self).__name__)
        for j in np.flatnonzero([each is not None for each in self._levels]):
            if (new := np.flatnonzero(cells[:, j] == UNSEEN)).size:
                first = np.asarray(X[names[j]])[new[0]]
                warn(
                    f"{len(new)} rows have a {names[j]!r} that the fit never saw, such as {first!r}"
                )
        return cells

    def _apply(self, method: Callable[[Any], Array], cells: Floats) -> Array:
        if self._features is None:
            return method(
                as_frame(cells, self._levels, self.feature_names_in_.tolist())
            )
        return method(features_of(cells, self._features))

    def predict(self, X: SamplesLike) -> Array:
        """Return the class or the number for each row of a DataFrame."""
        return self._apply(self.model_.predict, self._cells(X))

    @property
    def predict_proba(self) -> Callable[[Any], Floats]:
        """``predict_proba(X)``: a column for each of `classes_`, if the model has probabilities."""
        method = self.model_.predict_proba
        return lambda X: self._apply(method, self._cells(X))

"""The `scoring` argument of a search, its table of results, and the choice among them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._core.aliases import Array, Floats, Mask
from ..._core.exceptions import InputTypeError

Scorer = Callable[..., float]
"""`scorer(model, X, y)`, and `sample_weight=` if there are weights. Higher is better."""


def _own_score(model: Any, X: Any, y: Array, sample_weight: Any = None) -> float:
    return model.score(X, y, sample_weight)


def _negative_error(
    power: int, model: Any, X: Any, y: Array, sample_weight: Any = None
) -> float:
    return -np.average(np.abs(model.predict(X) - y) ** power, weights=sample_weight)


def check_scoring(scoring: Any, default: str) -> Scorer:
    """`default` names what the model's `score` measures. Most other names need scikit-learn."""
    if callable(scoring):
        return scoring
    if not isinstance(scoring, str | None):
        raise InputTypeError(
            f"scoring must be None, one name or a callable, got {scoring!r}"
        )
    own: dict[str | None, Scorer] = {
        None: _own_score,
        default: _own_score,
        "neg_mean_absolute_error": partial(_negative_error, 1),
        "neg_mean_squared_error": partial(_negative_error, 2),
    }
    if scoring in own:
        return own[scoring]
    try:
        from sklearn.metrics import get_scorer
    except ImportError:
        raise ValueError(
            f"scoring={scoring!r} needs scikit-learn: or pass a callable"
        ) from None
    return get_scorer(scoring)


def scored_folds(table: Floats) -> Mask:
    """Which folds, each a column of `table`, have any score."""
    scored = np.count_nonzero(~np.isnan(table), axis=0) > 0
    if not scored.any():
        raise ValueError(
            "the scorer gave NaN for every candidate: the folds may be too small"
        )
    return scored


def choose(errors: Floats, strengths: Floats, one_standard_error: bool) -> int:
    """The best row of `errors`, which has a column for each fold.

    Or the most strongly penalised row that is within one standard error of it.
    """
    errors = errors[:, scored_folds(errors)]
    means = errors.mean(axis=1)
    best = int(np.argmin(np.where(np.isnan(means), np.inf, means)))
    n_folds = errors.shape[1]
    if not one_standard_error or n_folds < 2:
        return best
    close = means <= means[best] + errors[best].std(ddof=1) / np.sqrt(n_folds)
    return int(np.argmax(np.where(close, strengths, -np.inf)))


def choose_on_grids(
    errors: Floats, strengths: Sequence[Floats], one_standard_error: bool
) -> tuple[int, int]:
    """The setting with the best row, and `choose` among its rows. `errors` stacks theirs."""
    _, n_rows, n_folds = errors.shape
    best = (
        choose(errors.reshape(-1, n_folds), np.concatenate(strengths), False) // n_rows
    )
    return best, choose(errors[best], strengths[best], one_standard_error)


def results_table(
    candidates: list[dict[str, Any]],
    scores: Floats,
    fit_times: Floats,
    score_times: Floats,
) -> dict[str, Any]:
    """scikit-learn's `cv_results_`, from tables with a row a candidate and a column a fold."""
    results: dict[str, Any] = {}
    for name, table in {"fit_time": fit_times, "score_time": score_times}.items():
        results |= {
            f"mean_{name}": table.mean(axis=1),
            f"std_{name}": table.std(axis=1),
        }
    for name in candidates[0]:
        values = [candidate[name] for candidate in candidates]
        plain = all(isinstance(value, int | float | np.number) for value in values)
        results[f"param_{name}"] = np.array(values) if plain else values
    results["params"] = candidates
    results |= {f"split{k}_test_score": column for k, column in enumerate(scores.T)}
    scores = scores[:, scored_folds(scores)]
    means = scores.mean(axis=1)
    losses = np.where(np.isnan(means), np.inf, -means)
    ranks = 1 + np.searchsorted(np.sort(losses), losses).astype(np.int32)
    return results | {
        "mean_test_score": means,
        "std_test_score": scores.std(axis=1),
        "rank_test_score": ranks,
    }

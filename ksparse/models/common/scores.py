"""The `scoring` argument of a search, its table of results, and the choice among them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._core.aliases import Array, Floats, Mask
from ..._core.estimator import Classifier
from ..._core.exceptions import InputTypeError, warn
from ..._core.sparse_arrays import as_matrix
from ..._core.validation import check_items, take

Scorer = Callable[..., float]
"""`scorer(model, X, y)`, and `sample_weight=` if there are weights. Higher is better."""

# These read a column of probabilities or scores for each class.
_BY_CLASS = (
    *("neg_log_loss", "neg_brier_score", "top_k_accuracy"),
    *("d2_log_loss_score", "d2_brier_score"),
)


def _own_score(model: Any, X: Any, y: Array, sample_weight: Any = None) -> float:
    return model.score(X, y, sample_weight)


def _negative_error(
    power: int, model: Any, X: Any, y: Array, sample_weight: Any = None
) -> float:
    return -np.average(np.abs(model.predict(X) - y) ** power, weights=sample_weight)


def _on_every_class(
    scorer: Scorer, model: Any, X: Any, y: Array, sample_weight: Any = None
) -> float:
    """scikit-learn matches probabilities to the classes in y, and a fold may lack some.

    So each missing class gets a row of no weight.
    """
    missing = np.setdiff1d(model.classes_, y)
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    if len(missing):
        X = take(check_items(X), np.r_[: len(y), np.zeros(len(missing), int)])
    weights = np.r_[weights, np.zeros(len(missing))]
    return scorer(model, X, np.r_[y, missing], sample_weight=weights)


def _if_every_class(
    scorer: Scorer, model: Any, X: Any, y: Array, **weighted: Any
) -> float:
    """A class that is absent has no ROC curve, so the fold has no score."""
    if np.array_equal(np.unique(y), model.classes_):
        return scorer(model, X, y, **weighted)
    warn("A fold lacks a class, so it has no area under the ROC curve and is left out")
    return np.nan


def _declines_weights(scorer: Any) -> bool:
    """As one of scikit-learn's does after `set_score_request(sample_weight=False)`."""
    routing = getattr(scorer, "get_metadata_routing", lambda: None)()
    return (
        getattr(getattr(routing, "score", None), "requests", {}).get("sample_weight")
        is False
    )


def _users_own(
    scorer: Scorer, takes_weights: bool, model: Any, X: Any, y: Array, **weighted: Any
) -> float:
    return scorer(model, as_matrix(X), y, **(weighted if takes_weights else {}))


def check_scoring(scoring: Any, default: str) -> Scorer:
    """`default` names what the model's `score` measures. Most other names need scikit-learn."""
    if callable(scoring):
        return partial(_users_own, scoring, not _declines_weights(scoring))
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
    if scoring in _BY_CLASS:
        return partial(_on_every_class, get_scorer(scoring))
    if str(scoring).startswith("roc_auc_ov"):
        return partial(_if_every_class, get_scorer(scoring))
    return get_scorer(scoring)


def _neg_log_loss(model: Any, X: Any, y: Array, sample_weight: Any = None) -> float:
    """Rows of a class that the model has not seen are left out, having no finite loss."""
    codes = np.searchsorted(model.classes_, y).clip(max=len(model.classes_) - 1)
    log_p, known = (
        model.predict_log_proba(X)[np.arange(len(y)), codes],
        model.classes_[codes] == y,
    )
    weights = known * (1.0 if sample_weight is None else np.asarray(sample_weight))
    return float(np.average(log_p, weights=weights)) if weights.any() else np.nan


def _accuracy(model: Any, X: Any, y: Array, sample_weight: Any = None) -> float:
    return Classifier.score(model, X, y, sample_weight)


def check_probability_scoring(scoring: Any) -> Scorer:
    """For a model whose default is the log loss, and whose own `score` may come back here."""
    if scoring in (None, "neg_log_loss"):
        return _neg_log_loss
    return _accuracy if scoring == "accuracy" else check_scoring(scoring, "accuracy")


def scored_folds(table: Floats) -> Mask:
    """Which folds, each a column of `table`, have any score."""
    scored = np.count_nonzero(np.isfinite(table), axis=0) > 0
    if not scored.any():
        raise ValueError(
            "the scorer gave NaN for every candidate, or infinity: the folds may be too small"
        )
    return scored


def _mean_errors(errors: Floats) -> Floats:
    """Of each row, or infinity if it has scores on fewer folds than another row has."""
    counts = np.count_nonzero(~np.isnan(errors), axis=1)
    return np.where(counts < counts.max(), np.inf, np.nansum(errors, 1) / counts.max())


def choose(errors: Floats, strengths: Floats, one_standard_error: bool) -> int:
    """The best row of `errors`, which has a column for each fold.

    Or the most strongly penalised row that is within one standard error of it.
    """
    errors = errors[:, scored_folds(errors)]
    means = _mean_errors(errors)
    best = int(np.argmin(means))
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
    means, losses = scores.mean(axis=1), _mean_errors(-scores)
    ranks = 1 + np.searchsorted(np.sort(losses), losses).astype(np.int32)
    return results | {
        "mean_test_score": means,
        "std_test_score": scores.std(axis=1),
        "rank_test_score": ranks,
    }

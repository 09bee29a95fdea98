"""Arguments that name columns, and the weights and offsets that the linear models take."""

from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np

from ... import penalties
from ..._core.aliases import Array, Floats, Mask
from ..._core.validation import as_floats, check_finite, check_weights
from ...penalties import Penalty


def _as_mapping(given: Any, keys: Any) -> Mapping[Any, Any] | None:
    """A dict; or a pandas Series, unless its index is something other than these keys."""
    if isinstance(given, Mapping):
        return given
    if keys is None or not (
        hasattr(given, "to_dict") and getattr(given, "ndim", 0) == 1
    ):
        return None
    named = given.to_dict()
    is_text = all(isinstance(key, str) for key in named)
    return named if is_text and not named.keys().isdisjoint(keys) else None


def _places(
    wanted: Any, keys: Any, argument: str, of: str = "a column of X"
) -> list[int]:
    if keys is None:
        raise ValueError(
            f"{argument} gives names, so X must be a table with named columns"
        )
    place = {key: k for k, key in enumerate(keys)}
    if unknown := [key for key in wanted if key not in place]:
        raise ValueError(f"{argument} names {unknown[0]!r}, which is not {of}")
    return [place[key] for key in wanted]


def weights_by_name(
    given: Any, keys: Any, argument: str, of: str = "a column of X"
) -> Any:
    """A weight for each key, if `given` maps some of them to theirs. The others get 1."""
    if (named := _as_mapping(given, keys)) is None:
        return given
    places = _places(named, keys, argument, of)
    weights = np.ones(len(keys))
    weights[places] = as_floats(list(named.values()), argument)
    return weights


def _is_list(value: Any) -> bool:
    return np.iterable(value) and not isinstance(value, str | bytes)


def groups_by_name(groups: Any, weights: Any, names: Array | None) -> tuple[Any, Any]:
    """Both as `penalties.Group` takes them.

    `groups` may list columns' names, map a label to such a list, or map a column to its label.
    `weights` may then map labels to theirs.
    """
    labels = None
    if (named := _as_mapping(groups, names)) is not None:
        if not all(map(_is_list, named.values())):
            by_column, named = named, {}
            for name, label in by_column.items():
                named.setdefault(label, []).append(name)
            named = dict(sorted(named.items()))
        labels, groups = list(named), list(named.values())
    if isinstance(groups, list | tuple) and groups and all(map(_is_list, groups)):
        texts = [name for group in groups for name in group if isinstance(name, str)]
        if texts:
            place = dict(zip(texts, _places(texts, names, "groups"), strict=True))
            groups = [[place.get(name, name) for name in group] for group in groups]
    elif isinstance(weights, Mapping) and _is_list(groups):
        labels = np.unique(groups).tolist()
    if isinstance(weights, Mapping) and labels is None:
        raise ValueError("weights gives labels, so groups must have them")
    return groups, weights_by_name(weights, labels, "weights", "a group's label")


def check_penalty_weights(
    given: Any, names: Array | None, n_features: int
) -> tuple[Floats, Mask]:
    """The weights, and the features that an infinite one leaves out."""
    given = weights_by_name(1 if given is None else given, names, "penalty_weights")
    given = as_floats(given, "penalty_weights")
    given = np.full(n_features, given) if given.ndim == 0 else given
    excluded = given == np.inf
    finite = np.where(excluded, 1, given)
    return check_weights(finite, "penalty_weights", n_features, "feature"), excluded


def resolve_penalty(
    penalty: Penalty, penalty_weights: Any, names: Array | None, n_features: int
) -> tuple[Penalty, Mask | None]:
    """The penalty with those weights and with no names in it, and the features left out."""
    is_entrywise = isinstance(penalty, penalties.L1 | penalties.ElasticNet)
    excluded = None
    resolved: Any = penalty
    if penalty_weights is not None and not (is_entrywise and resolved.weights is None):
        raise ValueError(
            "penalty_weights needs an l1, l2 or elastic-net penalty without weights: give "
            f"them to {type(penalty).__name__} itself"
        )
    if penalty_weights is not None:
        resolved = copy(penalty)
        resolved.weights, excluded = check_penalty_weights(
            penalty_weights, names, n_features
        )
    elif is_entrywise and _as_mapping(resolved.weights, names) is not None:
        resolved = copy(penalty)
        resolved.weights = weights_by_name(resolved.weights, names, "weights")
    elif type(penalty) in (
        penalties.Group,
        penalties.SparseGroup,
        penalties.LatentGroup,
    ):
        resolved = copy(penalty)
        resolved.groups, resolved.weights = groups_by_name(
            resolved.groups, resolved.weights, names
        )
    return resolved, excluded


def check_offset(offset: Any, n_samples: int, n_outputs: int) -> Floats | None:
    """With a column for each output. One value for each sample serves them all."""
    if offset is None:
        return None
    values = as_floats(offset, "offset")
    if values.shape not in ((n_samples,), (n_samples, 1), (n_samples, n_outputs)):
        each = f", or a row of {n_outputs} for each" if n_outputs > 1 else ""
        raise ValueError(
            f"offset must have one value for each of the {n_samples} samples{each}, "
            f"got shape {values.shape}"
        )
    check_finite(values, "offset")
    return np.broadcast_to(values.reshape(n_samples, -1), (n_samples, n_outputs))

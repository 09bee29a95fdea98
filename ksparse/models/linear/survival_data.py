"""Read times, events and strata, and measure how well risks order them."""

from typing import Any

import numpy as np

from ..._core.aliases import Array, Floats, Indices, Mask
from ..._core.targets import check_labels
from ..._core.validation import as_floats, check_finite

_LAYOUT = "two columns, the time and then 1 for an event or 0 for censoring"


def check_survival(y: Any, n_samples: int) -> tuple[Floats, Mask]:
    """The times, and which are of events. y may be scikit-survival's structured array."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    fields: Any = getattr(getattr(y, "dtype", None), "names", None) or ()
    if len(fields) == 2:
        event_first = y.dtype[fields[0]].kind == "b"
        y = np.column_stack(
            [y[name] for name in (fields[::-1] if event_first else fields)]
        )
    table = as_floats(y, "y")
    if table.ndim != 2 or table.shape[1] != 2:
        raise ValueError(f"y must have {_LAYOUT}, got shape {table.shape}")
    if len(table) != n_samples:
        raise ValueError(f"X has {n_samples} samples but y has {len(table)}")
    check_finite(table, "y", y)
    times, events = table.T
    if (bad := (events != 0) & (events != 1)).any():
        raise ValueError(
            f"y must have {_LAYOUT}, and its second holds {events[bad][0]:g}"
        )
    return np.ascontiguousarray(times), events == 1


def check_strata(strata: Any, n_samples: int) -> tuple[Array, Indices]:
    """The sorted labels, and each sample's place among them."""
    if strata is None:
        return np.zeros(1, int), np.zeros(n_samples, np.intp)
    if np.shape(strata) != (n_samples,):
        raise ValueError(
            f"strata must have a label for each of the {n_samples} samples, got shape "
            f"{np.shape(strata)}"
        )
    try:
        return np.unique(check_labels(strata, n_samples), return_inverse=True)
    except ValueError:
        raise ValueError(
            "strata must be all strings or all whole numbers, with none missing"
        ) from None


def _ranks(*keys: Array) -> Indices:
    """Equal samples share theirs. The last key counts most."""
    order = np.lexsort(keys)
    differs = np.logical_or.reduce([np.diff(key[order]) != 0 for key in keys])
    ranks = np.empty(len(order), np.intp)
    ranks[order] = np.r_[0, differs.cumsum()]
    return ranks


def _later_pairs(
    groups: Indices, turns: Indices, first: Floats, second: Floats
) -> float:
    """The sum of first_i * second_j over the pairs in one group where j's turn is later."""
    width = int(turns.max()) + 1
    keys = groups * width + turns
    order = keys.argsort()
    keys, totals = keys[order], np.r_[0, second[order].cumsum()]
    ends = keys.searchsorted((keys // width + 1) * width)
    return float(
        first[order] @ (totals[ends] - totals[keys.searchsorted(keys, "right")])
    )


def concordance(
    times: Floats, observed: Mask, risks: Floats, weights: Floats, strata: Indices
) -> float:
    """Harrell's index, or NaN if no event has a sample that outlived it in its stratum.

    A pair is counted at the first binary digit in which the ranks of its risks differ.
    """
    turns, events = _ranks(1 * ~observed, times), weights * observed
    n_pairs = _later_pairs(strata, turns, events, weights)
    ranks = _ranks(risks)
    right = _later_pairs(_ranks(ranks, strata), turns, events, weights) / 2
    for digit in range(int(ranks.max()).bit_length()):
        is_high, prefix = (ranks >> digit) & 1, ranks >> (digit + 1)
        groups = prefix if not strata.any() else _ranks(prefix, strata)
        right += _later_pairs(groups, turns, events * is_high, weights * (1 - is_high))
    return right / n_pairs if n_pairs else np.nan

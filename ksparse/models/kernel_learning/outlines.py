"""Where a model's training rows lie, in as much detail as a figure of its effects needs."""

from typing import Any

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.encoding import Levels
from .effects import Variables

_N_STEPS = 32  # Of a number that has more values than this.
_SHARES = np.linspace(0, 1, _N_STEPS)
_TAIL = 0.005  # The share at each end of such a number that is left out.
_MOST_PAIRS = 32  # The largest, which are those that get drawn.


def _column(x: Floats, levels: list[str] | None) -> dict[str, Any]:
    """The "steps" at which to draw it, its "counts" near each, and whether any is "missing"."""
    known = x[~np.isnan(x)]
    known.sort()
    steps = _distinct(known) if levels is None else np.arange(len(levels), dtype=float)
    is_discrete = levels is not None or len(steps) <= _N_STEPS
    if not is_discrete:
        n_tail = round(_TAIL * (len(known) - 1))
        low, high = known[[n_tail, -1 - n_tail]]
        low, high = (low, high) if low < high else steps[[0, -1]]
        steps = low * (1 - _SHARES) + high * _SHARES
    counts = np.bincount(_nearest(steps, known), minlength=len(steps))
    return {
        "steps": steps,
        "counts": counts,
        "missing": len(known) < len(x),
        "discrete": is_discrete,
    }


def _distinct(ordered: Floats) -> Floats:
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] > ordered[:-1]]])


def _nearest(steps: Floats, x: Floats) -> Indices:
    return (steps[:-1] / 2 + steps[1:] / 2).searchsorted(x)


def outline_columns(
    X: Floats, sets: list[Variables], levels: Levels | None
) -> dict[Variables, Any]:
    """For each variable alone, its column's outline; and for a pair, which steps rows are near."""
    found: dict[Variables, Any] = {
        (i,): _column(X[:, i], levels[i] if levels else None)
        for i in set().union(*sets)
    }
    for pair in [each for each in sets if len(each) == 2][:_MOST_PAIRS]:
        rows, steps = X[:, pair], [found[i,]["steps"] for i in pair]
        found[pair] = np.zeros([len(each) for each in steps], bool)
        found[pair][
            tuple(map(_nearest, steps, rows[~np.isnan(rows).any(axis=1)].T))
        ] = True
    return found

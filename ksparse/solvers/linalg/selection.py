"""The highest of many scores."""

import numpy as np

from ..._core.aliases import Floats, Indices


def highest(scores: Floats, k: int) -> Indices:
    """The k highest finite scores' positions, in no order."""
    best = np.arange(min(k, len(scores)))
    if 0 < k < len(scores):
        best = np.argpartition(scores, -k)[-k:]
    return best[scores[best] > -np.inf]

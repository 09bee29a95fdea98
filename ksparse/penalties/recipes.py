"""The built-in penalties on vectors, in a form that compiled loops can apply (`recipe.pxi`)."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .._core.aliases import Floats
from .._core.threads import checkpoint, slices, team_of
from .compiled import _prox

_ENTRIES_A_THREAD = {None: 400_000, "count": 400_000, "flow": 2000}
"""By core: about as many as take the time of starting a thread."""

_USUAL_ENTRIES_A_THREAD = 30_000
_MOST_JOINED = 1 << 24  # Entries that go as one row, between two looks for Ctrl-C.


@dataclass(frozen=True)
class Recipe:
    """l1 |w|_1 + factor * core(w) + ridge |w|^2 / 2.

    The core "ball" is the constraint |w|_1 <= factor, and "count" is the l0 penalty.
    """

    l1: float = 0.0
    ridge: float = 0.0
    core: Literal["count", "ball", "variation", "forest", "flow"] | None = None
    factor: float = 1.0
    arguments: tuple[Any, ...] = ()  # Of the core's compiled class.
    lightest: float = 0.0  # The core is at least this times the largest entry's size.
    positive: bool = False  # Whether w >= 0 is required.
    free_last: bool = False  # Whether the last entry is left alone.

    def compiled(self, length: int) -> _prox.CompiledRecipe:
        """For one thread."""
        return _prox.CompiledRecipe(self, length)

    def prox_rows(self, U: Floats, step: float, n_threads: int = 1) -> Floats | None:
        """The prox of each row. None if one is not finite, or too large or small to square."""
        U, W = np.ascontiguousarray(U), np.empty(U.shape)

        is_entrywise = self.core in (None, "count") and not self.free_last

        def apply(part: slice) -> bool:
            u, w = U[part], W[part]
            if is_entrywise and len(u) > 1 and u.size <= _MOST_JOINED:
                u, w = u.reshape(1, -1), w.reshape(1, -1)
            return self.compiled(u.shape[1]).rows(u, step, w, checkpoint)

        enough = _ENTRIES_A_THREAD.get(self.core, _USUAL_ENTRIES_A_THREAD)
        n_parts = min(n_threads, len(U), U.size // enough)
        if n_parts < 2:
            return W if apply(slice(None)) else None
        with team_of(n_parts) as team:
            usable = team.map(apply, slices(len(U), -(-len(U) // n_parts)))
        return W if all(usable) else None

"""Pre-images under the Gaussian kernel, by the fixed point of Mika et al. (1999)."""

from collections.abc import Callable

import numpy as np

from ..._core.aliases import Floats
from ..._core.threads import Team, checkpoint, slices
from ...kernels import Gaussian
from ...kernels.gram import Gram

_MOST_STEPS = 200  # For each start. They only end a search that crawls along a ridge.
_ENTRIES_A_TASK = 1 << 22  # Kernel values, or 32 MB, that a thread holds at once.


def gaussian_preimages(
    kernel: Gaussian,
    samples: Floats,
    coefficients: Callable[[slice], Floats],
    starts: Floats,
    team: Team,
) -> Floats:
    """For each start, a local maximum of f(z) = sum_i c_i k(samples_i, z).

    The image of z is then nearest to f. `coefficients(part)` has a column c for each of
    those starts. Some c_i are negative, so a step that lowers f is halved.
    """
    out = starts.astype(float)
    rows = np.arange(len(samples))
    centre = samples.mean(axis=0)
    centred = samples - centre

    def terms(C: Floats, Z: Floats) -> Floats:
        checkpoint()
        return C * Gram(kernel, samples, Z).block(rows, np.arange(len(Z)))

    def climb(part: slice) -> None:
        C, Z = coefficients(part), out[part]
        lost = ~(terms(C, Z).sum(axis=0) > 1e-200)  # So far out that f underflows.
        Z[lost] = samples[C[:, lost].argmax(axis=0)]
        heights, steps = np.zeros(len(Z)), np.zeros(Z.shape)
        active = np.arange(len(Z))
        for _ in range(_MOST_STEPS):
            T = terms(C[:, active], Z[active] + steps[active])
            values = T.sum(axis=0)
            rose = values > heights[active]
            up = active[rose]
            Z[up], heights[up] = Z[up] + steps[up], values[rose]
            steps[active] /= 2
            steps[up] = (T[:, rose] / values[rose]).T @ centred - (Z[up] - centre)
            active = active[
                float(kernel.gamma) * (steps[active] ** 2).sum(axis=1) > 1e-12
            ]
            if not len(active):
                return

    team.map(climb, slices(len(out), min(128, 1 + _ENTRIES_A_TASK // len(samples))))
    return out

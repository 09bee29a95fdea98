"""Codes that are convex combinations of the atoms, by `simplex.pxi`."""

import numpy as np

from ..._core.aliases import Floats, Matrix
from .coding import Coder, encode
from .working_set import Weighting

# Steps for each atom that a code can hold. Wolfe's method takes one or two, and this only
# ends a cycle that rounding has caused.
_MOST_STEPS = 100


def encode_on_simplex(X: Floats, D: Floats, n_threads: int) -> Matrix:
    """CSR weights of the nearest point to each row of X in the convex hull of D's rows."""
    # A shift and a scale change no weight, and these keep the Gram matrix well conditioned.
    centre = D.mean(axis=0)
    atoms, signals = (np.empty((len(each), D.shape[1] + 1)) for each in (D, X))
    np.subtract(D, centre, out=atoms[:, :-1])
    np.subtract(X, centre, out=signals[:, :-1])
    atoms[:, -1] = signals[:, -1] = scale = np.abs(atoms[:, :-1]).max() or 1.0
    atoms /= scale
    signals /= scale
    steps = _MOST_STEPS * min(atoms.shape)
    coder = Coder("simplex", Weighting(np.ones(len(D))), 0, steps)
    return encode(signals, atoms, None, np.zeros((len(X), 4)), coder, n_threads)[0]

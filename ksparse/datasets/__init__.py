"""A small real data set, for the demo and for examples."""

from importlib.resources import files

import numpy as np

from .._core.aliases import Array, Floats

__all__ = ["load_digits"]


def load_digits() -> tuple[Floats, Array]:
    """1797 handwritten digits as 8 x 8 counts from 0 to 16, and their labels.

    The test part of "Optical Recognition of Handwritten Digits" by E. Alpaydin and
    C. Kaynak (1998), UCI Machine Learning Repository, under CC BY 4.0. The values
    are unchanged.
    """
    with (files(__name__) / "digits.npz").open("rb") as file, np.load(file) as arrays:
        return arrays["X"].astype(np.float64), arrays["y"].astype(np.int64)

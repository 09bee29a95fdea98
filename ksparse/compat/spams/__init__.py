"""SPAMS's Python interface: `from ksparse.compat import spams`. Signals are columns."""

from ._coding import lasso, lassoMask, lassoWeighted, normalize, omp
from ._dictionaries import nmf, trainDL
from ._proximal import (
    fistaFlat,
    fistaGraph,
    fistaTree,
    proximalFlat,
    proximalGraph,
    proximalTree,
)

__all__ = [
    "fistaFlat",
    "fistaGraph",
    "fistaTree",
    "lasso",
    "lassoMask",
    "lassoWeighted",
    "nmf",
    "normalize",
    "omp",
    "proximalFlat",
    "proximalGraph",
    "proximalTree",
    "trainDL",
]

"""SPAMS's Python interface: `from ksparse.compat import spams`. Signals are columns."""

from . import spams_wrap
from ._algebra import (
    calcAAt,
    calcXAt,
    calcXtY,
    calcXY,
    calcXYt,
    conjGrad,
    invSym,
    mult,
    normalize,
    sort,
)
from ._archetypes import archetypalAnalysis, decompSimplex
from ._coding import cd, lasso, lassoMask, lassoWeighted, omp, ompMask
from ._dictionaries import nmf, nnsc, structTrainDL, trainDL, trainDL_Memory
from ._fista import fistaFlat, fistaGraph, fistaTree
from ._group_structs import (
    graphOfGroupStruct,
    groupStructOfString,
    readGroupStruct,
    simpleGroupTree,
    treeOfGroupStruct,
)
from ._images import bayer, displayPatches, im2col_sliding
from ._projection import sparseProject
from ._proximal import proximalFlat, proximalGraph, proximalTree
from ._simultaneous import l1L2BCD, somp
from .spams_wrap import L1COEFFS, L2ERROR, L2ERROR2, PENALTY, PENALTY2, SPARSITY

__all__ = [
    "L1COEFFS",
    "L2ERROR",
    "L2ERROR2",
    "PENALTY",
    "PENALTY2",
    "SPARSITY",
    "archetypalAnalysis",
    "bayer",
    "calcAAt",
    "calcXAt",
    "calcXY",
    "calcXYt",
    "calcXtY",
    "cd",
    "conjGrad",
    "decompSimplex",
    "displayPatches",
    "fistaFlat",
    "fistaGraph",
    "fistaTree",
    "graphOfGroupStruct",
    "groupStructOfString",
    "im2col_sliding",
    "invSym",
    "l1L2BCD",
    "lasso",
    "lassoMask",
    "lassoWeighted",
    "mult",
    "nmf",
    "nnsc",
    "normalize",
    "omp",
    "ompMask",
    "proximalFlat",
    "proximalGraph",
    "proximalTree",
    "readGroupStruct",
    "simpleGroupTree",
    "somp",
    "sort",
    "spams_wrap",
    "sparseProject",
    "structTrainDL",
    "trainDL",
    "trainDL_Memory",
    "treeOfGroupStruct",
]

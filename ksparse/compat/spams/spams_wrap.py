"""The numbers of SPAMS's modes, which scripts take from here or from the package."""

L1COEFFS, L2ERROR, PENALTY, SPARSITY, L2ERROR2, PENALTY2, FISTAMODE = range(7)
L2, L1L2, L1L2FL, L1L2MU = range(4)  # For `modeD`.

__all__ = [
    "FISTAMODE",
    "L1COEFFS",
    "L1L2",
    "L1L2FL",
    "L1L2MU",
    "L2",
    "L2ERROR",
    "L2ERROR2",
    "PENALTY",
    "PENALTY2",
    "SPARSITY",
]

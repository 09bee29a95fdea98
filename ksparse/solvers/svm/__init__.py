"""The kernel SVMs, which all have one dual.

dual.py         That dual, and its certificate (`dual_gap.pxi`)
choice.py       Which solver runs, and when one hands over to the other
smo.py          Block SMO (`_smo.pyx`, `smo_*.pxi`, `row_cache.pxi`, `violators.pxi`)
simplesvm.py    The exact active set (`margin_basis.pxi`, `margin_descent.pxi`)
path.py         The exact path as the bounds move (`margin_path.pxi`)
sweep.py        Warm solves along a list of costs, for searches
calibration.py  From decision values to probabilities
"""

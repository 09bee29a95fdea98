"""Norms that split over columns or groups, and selection one column at a time.

path_driver.py    The one driver of a path: solve on a working set, check against all of X
working_set.py    The few columns in use, with their Gram block
lasso.py          The elastic net (`gram_descent.pxi`, `residual_descent.pxi`)
targets.py        The same for many targets, on one Gram matrix
group_lasso.py    Disjoint groups (`block_descent.pxi`), with `group_problem.py` for the
                  gap and `group_newton.py` for the last digits
finishing.py      What rounding hides from a gap, and the levels that descent cannot prove
                  (`rounding.pxi`, `orthogonal_lasso.pxi`, `group_finish.py`)
newton_path.py    Any smooth loss, by proximal Newton steps (`newton_solver.pxi`), on a
                  `smooth_problem.py` of `row_losses.py` or of Cox's `risk_sets.py`
row_space.py      A start for it on wide data under a ridge
covariance.py     The graphical Lasso
homotopy.py       The exact Lasso path (`homotopy.pxi`)
greedy.py         Forward selection and matching pursuit (`greedy.pxi`)
coding.py         Those two for many signals; `_patches.pyx` codes image patches
simultaneous.py   Codes that share their atoms within groups of signals (`simultaneous.pxi`)
simplex.py        Codes that are convex combinations (`simplex.pxi`)

A level is a penalty's strength in the solver's units, alpha times the total weight. A
block is a column or a group. Its pull is the size of its correlation with the residual,
which must pass level times its weight for it to leave zero. Its pressure is by how much it
does, for each unit of the block's norm. A solution's reach is the sum of its columns' norms
times their coefficients' sizes, which sets its rounding. The slip is the largest error in
a block's condition of optimality, as a share of its bound.
"""

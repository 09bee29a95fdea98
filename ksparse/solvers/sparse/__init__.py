"""Norms that split over columns or groups, and selection one column at a time.

working_set.py    The few columns in use, with their Gram block
lasso.py          The elastic net (`gram_descent.pxi`, `residual_descent.pxi`)
group_lasso.py    Disjoint groups (`block_descent.pxi`), with `group_problem.py` for the
                  gap and `group_newton.py` for the last digits
logistic.py       Logistic and softmax losses, by the steps of `newton.py`
covariance.py     The graphical Lasso
homotopy.py       The exact Lasso path (`homotopy.pxi`)
greedy.py         Forward selection and matching pursuit (`greedy.pxi`)
coding.py         Those two for many signals; `_patches.pyx` codes image patches
"""

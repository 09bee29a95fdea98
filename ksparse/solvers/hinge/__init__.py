"""Margin losses on explicit features, or on a kernel without an equality constraint.

linear_svm.py     Two classes or regression, in the dual (`dual_descent.pxi`) or the primal
samples.py        Newton's method for those (`sample_newton.pxi`, `sample_hessian.pxi`)
joint_svm.py      All classes at once (`joint_descent.pxi`)
joint_kernel.py   The same on a kernel
logistic_dual.py  Logistic regression on wide data (`logistic_descent.pxi`)
one_class.py      One class, by steps on pairs (`one_class.pxi`)
ranking.py        Pairs within queries, never listed (`pairs.pxi`)
pair_newton.py    Newton's method for those
handover.py       When those methods stop, or give way to the next
interior.py       An interior-point method for `hinges.py`, with its `step_system.py`
sgd.py            Stochastic gradient steps (`sgd.pxi`)
batch.py          SGD's failures, which go to the proximal solver
margins.py        The result that they share

A pass is as many visits as there are samples. A sample's pull is minus the derivative of
its loss in its margin, and its shortfall is how far that margin is below the one wanted.
A machine is the two-class model of one class against the rest. A grade is the rank of a
sample's y within its query.
"""

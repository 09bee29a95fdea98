"""Learning the kernel: a weighted sum of some, or a hierarchy of exponentially many.

mkl.py             Newton steps on the weights of a sum
mixture.py         Weighted sums of Gram matrices, within a memory budget
hkl.py             An active set of nodes that grows from the root
hierarchies.py     The DAGs that it explores
features.py        A node's features
node_set.py        The nodes in use, with their features held or streamed
grid.py            The DAG of all products of levels, which is never listed
sufficient.py      Its certificate
patterns.py        The DAGs of substrings and of subtrees, by branch and bound (`patterns.pxi`)
decompositions.py  A kernel on one variable, as levels of features
local_basis.py     Splines and contrasts on a table's column
hkl_losses.py      The losses, with the intercept minimised out
dag_newton.py      A quadratic plus the DAG norm (`_dag_newton.pyx`)
softmax_hessian.py  That quadratic, for all the classes at once

In MKL, a machine is one SVM or ridge regression on the sum. The doubt is how much the
machines' inexact solves leave unknown of the objective, and the blur adds rounding error.

In HKL, mu is alpha in the solver's units, and W is the set of nodes in use. A source is a
node outside W with all its parents in it. A stem is a node that a scan multiplies by one
more level, and an idle variable is one that W lacks. A split shares a vector among the
norm's groups, and the pull is the norm's derivative along a Newton step.
"""

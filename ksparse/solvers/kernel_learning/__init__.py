"""Learning the kernel: a weighted sum of some, or a hierarchy of exponentially many.

mkl.py             Newton steps on the weights of a sum
mixture.py         Weighted sums of Gram matrices, within a memory budget
hkl.py             An active set of nodes that grows from the root
hierarchies.py     The DAGs that it explores; `grid.py` is the one of all products
decompositions.py  A kernel on one variable, as levels of features
hkl_losses.py      Its losses, with the intercept minimised out
dag_newton.py      A quadratic plus the DAG norm (`_dag_newton.pyx`)
"""

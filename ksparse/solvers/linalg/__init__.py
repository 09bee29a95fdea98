"""The linear algebra that the other rooms stand on.

design.py               X, weighted and centred without a copy (`_design.pyx`)
sketch.py               Products with X from one byte an entry (`sketch.pxi`)
panels.py, definite.py  Cholesky factors in pieces that can be stopped (`_dense.pyx`)
cholesky.pxd            The one factor that gains and loses variables
incomplete_cholesky.py  A pivoted factor of low rank for a kernel
eigen.py                Leading eigenpairs, directly or by block Lanczos
cutoff.py               Abandoning work at a deadline, and fits to growing samples
conjugate_gradients.py  Truncated Newton steps
rotation.py             A turn of the axes that leaves the columns far from parallel
least_squares.py        Orthogonal factors of some columns; refits, and roots of Gram matrices
selection.py            The highest of many scores

A panel is a run of rows of a lower triangle, and its corner is the square that it has
on the diagonal. A candidate pivot's bar is the residual that it must exceed to be taken.
"""

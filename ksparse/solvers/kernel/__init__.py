"""Kernel methods other than SVMs.

ridge.py         Ridge regression, with exact leave-one-out residuals
turned_ridge.py  The same on features that are badly scaled
conjugate_ridge.py  The same without the kernel's matrix
leverage.py      Those residuals where a row decides its own fit
kmeans.py        Lloyd's algorithm in the feature space
neighbors.py     Nearest neighbours, a tile of the kernel at a time
preimage.py      Pre-images under the Gaussian kernel
metric.py        A metric's leave-one-out error among neighbours (`_metric.pyx`)
metric_search.py  The search for that metric

The streamed solver, for functions of m centres in O(m^2) memory:

centres.py       The centres, and their factor
terms.py         Its losses, and the duality gap
stream.py        Passes over the rows (`_stream.pyx`)
curvature.py     Preconditioners from a sample of them
quasi_newton.py  One machine's steps
streamed.py      Many machines on the same passes
streamed_pca.py  Principal components

A ridge problem's form is its primal or its dual system. A cluster's seed is the sample
that is its first centre.
"""

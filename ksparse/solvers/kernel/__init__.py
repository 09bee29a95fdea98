"""Kernel methods other than SVMs.

ridge.py         Ridge regression, with exact leave-one-out residuals
turned_ridge.py  The same on features that are badly scaled
leverage.py      Those residuals where a row decides its own fit
kmeans.py        Lloyd's algorithm in the feature space
neighbors.py     Nearest neighbours, a tile of the kernel at a time
preimage.py      Pre-images under the Gaussian kernel

A ridge problem's form is its primal or its dual system. A cluster's seed is the sample
that is its first centre.
"""

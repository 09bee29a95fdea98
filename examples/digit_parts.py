"""
Three ways to take digits apart
===============================

Each model writes a digit as a sum of 25 pictures. A dictionary uses few of them for each
digit, NMF only adds them, and sparse PCA keeps each picture to a few pixels.
"""

import matplotlib.pyplot as plt
import numpy as np

import ksparse

X = ksparse.datasets.load_digits()[0] / 16
models = [
    ksparse.DictionaryLearning(25, alpha=0.5, max_iter=50),
    ksparse.NMF(25, tol=1e-3, max_iter=1000),
    ksparse.SparsePCA(25, n_nonzero_coefs=6),
]

_, axes = plt.subplots(1, 3, figsize=(10, 3.6), layout="constrained")
for ax, model in zip(axes, models, strict=True):
    name, zeros = type(model).__name__, np.mean(model.fit(X).components_ == 0)
    print(f"{name}: {zeros:.0%} of the pictures' pixels are zero")
    ksparse.plot.dictionary(model, ax=ax).set_title(name)
plt.savefig("digit_parts.png")

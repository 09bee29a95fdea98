"""
Regularisation paths
====================

As alpha falls, the Lasso takes in features one at a time, and its path is linear between
those knots. A ridge shrinks every coefficient, and zeroes none. Three of ten features matter.
"""

import matplotlib.pyplot as plt
import numpy as np

import ksparse

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 10)) + 0.5 * rng.normal(size=(60, 1))
y = X[:, :3] @ [3, -2, 1] + rng.normal(size=60)

exact = ksparse.lars_path(X, y)
print("Order of entry:", *exact[1])
ridge = ksparse.enet_path(X, y, l1_ratio=0, alphas=np.geomspace(100, 0.01))

_, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for ax, title, path in zip(axes, ["Lasso", "Ridge"], [exact, ridge], strict=True):
    ksparse.plot.path(path, ax=ax).set_title(title)
plt.savefig("lasso_paths.png")

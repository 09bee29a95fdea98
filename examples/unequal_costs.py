"""
ROC curves under unequal costs
==============================

Moving one SVM's intercept slides its boundary. Training again at each ratio of costs also
turns it, which pays when the classes differ in shape. One exact path gives every ratio.
After Bach, Heckerman and Horvitz (2006).
"""

import matplotlib.pyplot as plt
import numpy as np

import ksparse

rng = np.random.default_rng(0)


def sample(n):
    """Each class is long in its own direction."""
    y = np.arange(n) % 2
    scales, centres = np.array([[3, 0.5], [0.5, 3]]), np.array([[0, -1], [1, 0]])
    return rng.normal(size=(n, 2)) * scales[y] + centres[y], y


path, (X, y) = ksparse.asymmetry_path(*sample(300), kernel="linear"), sample(5000)
curves = {
    "Moving the intercept": path.intercept_roc_curve(X, y)[:2],
    "Training at each ratio": path.roc_curve(X, y)[:2],
}

_, ax = plt.subplots(figsize=(5.5, 5), layout="constrained")
for label, curve in curves.items():
    hull = ksparse.metrics.roc_convex_hull(*curve)
    print(f"{label}: area under the hull {ksparse.metrics.auc(*hull):.2f}")
    ksparse.plot.roc(*curve, label=label, hull=False, ax=ax)
plt.savefig("unequal_costs.png")

"""
An SVM, tuned in one call
=========================

Two interlocking arcs, which no line separates. On the left is the search over C and gamma.
On the right is its choice, with the margins dashed and the support vectors ringed.
"""

import matplotlib.pyplot as plt
import numpy as np

import ksparse

rng = np.random.default_rng(0)
y, angles = np.arange(200) % 2, rng.uniform(0, np.pi, 200)
X = np.c_[np.cos(angles) + y, np.where(y, 0.4 - np.sin(angles), np.sin(angles))]
X += rng.normal(scale=0.2, size=X.shape)

search = ksparse.SVCCV().fit(X, y)
print(f"Cross-validated accuracy: {search.best_score_:.2f}")

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
ksparse.plot.cv_results(search, ax=left)
ksparse.plot.decision_boundary(search.best_estimator_, X, y, ax=right)
plt.savefig("svm_boundary.png")

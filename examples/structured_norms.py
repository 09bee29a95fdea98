"""
A penalty that knows the structure
==================================

The true coefficients are constant over two runs of neighbours, and there are half as many
samples as features. The Lasso cannot use that, and the total variation can.
"""

import matplotlib.pyplot as plt
import numpy as np

import ksparse

rng = np.random.default_rng(0)
truth = np.repeat([0, 2, 0, -1, 0], [20, 25, 30, 25, 20])
X = rng.normal(size=(60, len(truth)))
y = X @ truth + rng.normal(size=60)

_, axes = plt.subplots(1, 2, figsize=(10, 3.5), sharey=True, layout="constrained")
for ax, penalty in zip(axes, ["l1", "total_variation"], strict=True):
    model = ksparse.PenalizedRegressorCV(
        penalty=penalty, alphas=np.geomspace(3, 0.03, 10)
    )
    error = np.linalg.norm(model.fit(X, y).coef_ - truth)
    print(f"{penalty}: the coefficients are off by {error:.1f}")
    ax.plot(truth, color="0.7", linewidth=3, label="truth")
    ax.plot(model.coef_, ".", label="fit")
    ax.set(title=penalty, xlabel="feature")
axes[0].legend()
plt.savefig("structured_norms.png")

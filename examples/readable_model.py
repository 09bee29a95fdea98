"""
Nonlinear effects that can be read
==================================

Of eight variables, one acts alone and two act together. Hierarchical kernel learning finds
them, and each effect can be drawn.
"""

import matplotlib.pyplot as plt
import numpy as np

import ksparse

rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, size=(1000, 8))
y = np.sin(3 * X[:, 0]) + 2 * X[:, 1] * X[:, 2] + rng.normal(scale=0.2, size=1000)

model = ksparse.HKLRegressorCV(one_standard_error=True).fit(X, y)
for effect in model.effects_[:2]:
    print(f"Variables {effect['variables']}: {effect['share']:.0%} of the variance")
ksparse.plot.effects(model, most=2)
plt.savefig("readable_model.png")

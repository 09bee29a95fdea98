"""
Survival, from a few of many features
=====================================

Two of fifty features set the risk, and some events come too late to be seen. The search chooses
the penalty of a sparse Cox model, which then gives each new sample a survival curve.
"""

import matplotlib.pyplot as plt
import numpy as np

import ksparse

END_OF_STUDY = 2.5
rng = np.random.default_rng(0)
X = rng.normal(size=(500, 50))
times = rng.exponential(np.exp(-X[:, 0] - X[:, 1] / 2))
y = np.c_[times.clip(0, END_OF_STUDY), times < END_OF_STUDY]

model = ksparse.CoxRegressorCV().fit(X, y)
print(
    f"{1 - y[:, 1].mean():.0%} are censored; the concordance is {model.score(X, y):.2f}"
)

_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
ksparse.plot.path(model, ax=left)
grid, risks = np.linspace(0, END_OF_STUDY, 200), [-1, 0, 1]
new = np.outer(risks, np.eye(50)[0])
for risk, curve in zip(risks, model.predict_survival(new, times=grid), strict=True):
    right.plot(grid, curve, label=f"x0 = {risk}")
    right.plot(grid, np.exp(-np.exp(risk) * grid), ":", color="0.4")
right.set(xlabel="time", ylabel="survival", title="The dotted curves are the truth")
right.legend()
plt.savefig("survival_curves.png")

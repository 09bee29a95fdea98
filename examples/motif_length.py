"""
The length of a motif
=====================

Learn how long a motif is, from a chain of spectrum kernels of growing length.

The target counts two motifs of three letters in random DNA. Hierarchical learning may
use a length only with all the shorter ones; multiple kernel learning picks freely.

Run ``python examples/motif_length.py``.
"""

import re

import matplotlib.pyplot as plt
import numpy as np

import ksparse
from ksparse.kernels import Spectrum

rng = np.random.default_rng(0)
strings = ["".join(rng.choice(list("ACGT"), 40)) for _ in range(600)]
y = np.array([len(re.findall("(?=GAT|CCA)", string)) for string in strings])
y = y + 0.3 * rng.normal(size=len(y))
chain = [Spectrum(k) for k in range(1, 7)]

hkl = ksparse.HKLRegressorCV(chain, alphas=9, eps=0.01, one_standard_error=True)
mkl = ksparse.MKLRegressor(chain, C=1)
for model in hkl, mkl:
    model.fit(strings[:250], y[:250])

print("length  HKL's share of the variance  MKL's weight")
for kernel, share, weight in zip(
    chain, hkl.feature_importances_, mkl.kernel_weights_, strict=True
):
    print(f"{kernel.k:6}  {share:27.2g}  {weight:12.2g}")
for model in hkl, mkl:
    print(f"{type(model).__name__}: test R2 {model.score(strings[250:], y[250:]):.2f}")

_, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
lengths = np.arange(1, 7)
ax.bar(lengths - 0.2, hkl.feature_importances_, 0.4, label="HKL's share")
ax.bar(lengths + 0.2, mkl.kernel_weights_, 0.4, label="MKL's weight")
ax.set_xlabel("length of the substrings")
ax.legend()
plt.savefig("motif_length.png")

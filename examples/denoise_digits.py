"""
Denoising by kernel PCA
=======================

Denoise handwritten digits with linear PCA and with kernel PCA's pre-images.

Both learn from clean digits, and each is shown at its best number of components.

Run ``python examples/denoise_digits.py``.
"""

import matplotlib.pyplot as plt
import numpy as np

import ksparse

X, _ = ksparse.datasets.load_digits()
train, clean = X[:1000] / 16, X[-100:] / 16
noisy = clean + 0.25 * np.random.default_rng(0).normal(size=clean.shape)


def error(images):
    return np.mean((images - clean) ** 2)


def best_of(sizes, **options):
    models = (ksparse.KernelPCA(size, **options).fit(train) for size in sizes)
    return min((model.denoise(noisy) for model in models), key=error)


rows = {
    "clean": clean,
    "noisy": noisy,
    "linear PCA": best_of((10, 15, 20, 25, 30)),
    "kernel PCA": best_of((100, 300), kernel="rbf", gamma=0.05),
}
figure, axes = plt.subplots(len(rows), figsize=(8, 4), layout="constrained")
for axis, (name, images) in zip(axes, rows.items(), strict=True):
    print(f"{name:>10}: mean squared error {error(images):.4f}")
    axis.imshow(np.hstack(images[:12].reshape(-1, 8, 8)), cmap="gray_r", vmin=0, vmax=1)
    axis.set(xticks=[], yticks=[], ylabel=name)
figure.savefig("denoise_digits.png")

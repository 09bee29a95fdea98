"""Seeded data of any shape, for `shapes.py`."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy.sparse as sp


@dataclass(frozen=True)
class Shape:
    rows: int = 1000
    columns: int = 20
    classes: int = 2
    targets: int = 1
    density: float = 1
    penalty: str = "usual"  # Or "strong" or "weak".

    def __str__(self):
        unusual = {k: v for k, v in vars(self).items() if v != vars(Shape())[k]}
        unusual.pop("rows", None), unusual.pop("columns", None)
        words = [f"{value} {name}" for name, value in unusual.items()]
        return ", ".join([f"{self.rows} x {self.columns}", *words])

    def by_penalty(self, strong, usual, weak):
        return {"strong": strong, "usual": usual, "weak": weak}[self.penalty]


@lru_cache(1)
def draw(shape):
    """X, class labels that it partly explains, and real targets that a few columns explain."""
    rng, n, p = np.random.default_rng(0), shape.rows, shape.columns
    labels = rng.permutation(n) % shape.classes
    centres = rng.normal(size=(shape.classes, p))
    if shape.density == 1:
        X = rng.normal(size=(n, p)) + rng.normal(size=(n, 1)) / 2
        X += min(1, np.log2(shape.classes) * 2 / np.sqrt(p)) * centres[labels]
    else:  # As in text, some columns are far fuller than others, and rows have one length.
        size = (n, max(1, round(shape.density * p)))
        columns = (p * rng.random(size) ** 3).astype(np.int32)
        values = np.exp(
            centres[labels[:, None], columns] / 2 + rng.normal(size=size) / 2
        )
        values /= np.linalg.norm(values, axis=1, keepdims=True)
        starts = size[1] * np.arange(n + 1, dtype=np.int32)
        X = sp.csr_matrix((values.ravel(), columns.ravel(), starts), (n, p))
        X.sum_duplicates()
    W = np.zeros((p, shape.targets))
    W[:10] = rng.normal(size=W[:10].shape)
    T = X @ W
    T = T / T.std() + np.sin(3 * T) / 3 + rng.normal(size=T.shape) / 3
    return X, labels, T if shape.targets > 1 else T[:, 0]


@lru_cache(1)
def signals(n_features, n_atoms, n_signals):
    """Signals of a few atoms and some noise, and unit atoms, as SPAMS's columns."""
    rng = np.random.default_rng(0)
    D = rng.normal(size=(n_features, n_atoms))
    D /= np.linalg.norm(D, axis=0)
    used = rng.integers(n_atoms, size=(5, n_signals))
    X = sum(D[:, atoms] * rng.normal(size=n_signals) for atoms in used)
    X += rng.normal(size=X.shape) / np.sqrt(n_features) / 2
    return np.asfortranarray(X), np.asfortranarray(D)

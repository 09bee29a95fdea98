"""The three rivals in `hkl_table.py`, on the features that HKL itself uses.

Each takes `train` and `test`, a list for each variable of its levels' values, and the
training target. It tunes itself by 3-fold cross-validation, and returns predictions.
"""

from functools import cache

import numpy as np
from scipy.linalg import cholesky, eigh_tridiagonal, solve_triangular

from ksparse import GroupLassoCV

N_FOLDS = 3
DECAYS = 10 ** np.arange(-3, 0.1, 0.5)  # Level j of a variable has the weight decay^j.
MOST_NODES = 400


def training_masks(n):
    """The rows of each fold's training part, and last those of the final fit."""
    return np.arange(n) * N_FOLDS // n != np.arange(N_FOLDS + 1)[:, None]


def downhill(fit, start):
    """Walk along DECAYS while the error falls. `fit(decay)` is (error, model)."""
    at = cache(lambda k: fit(DECAYS[k]))
    for step in (-1, 1):
        while 0 <= start + step < len(DECAYS) and at(start + step)[0] < at(start)[0]:
            start += step
    return DECAYS[start], at(start)[1]


def scaled(variables, decay):
    return [F * decay ** (np.arange(1, len(F) + 1)[:, None] / 2) for F in variables]


def product_kernel(left, right, decay):
    """The sum of every node's kernel: the product of 1 + sum of decay^j k_j."""
    m, n = left[0].shape[1], right[0].shape[1]
    dtype = np.float32 if n > 3000 else np.float64
    A, B = (
        [np.vstack([np.ones(F.shape[1]), F], dtype=dtype) for F in scaled(side, decay)]
        for side in (left, right)
    )
    K = np.empty((m, n), dtype)
    for i in range(0, m, 128):
        for j in range(i if left is right else 0, n, 512):
            rows, cols = slice(i, i + 128), slice(j, j + 512)
            tile = A[0][:, rows].T @ B[0][:, cols]
            for a, b in zip(A[1:], B[1:], strict=True):
                tile *= a[:, rows].T @ b[:, cols]
            K[rows, cols] = tile
            if left is right:
                K[cols, rows] = tile.T
    return K


def ridge_by_lanczos(K, y, most_steps=600):
    """The least cross-validation error among 41 ridges, and the dual coefficients there.

    One Krylov space serves every ridge. It grows until the systems of the best ridge,
    and of the next smaller one, have a relative residual of 1e-3.
    """
    masks, ridges = training_masks(len(y)), np.geomspace(1e-5, 1e5, 41)
    sizes = np.linalg.norm(masks * y, axis=1)
    V, KV = np.zeros((2, len(masks), most_steps + 1, len(y)), K.dtype)
    diagonal, off = np.zeros((2, len(masks), most_steps))
    V[:, 0] = masks * y / sizes[:, None]
    most_steps = min(most_steps, masks[0].sum() - 1)
    for k in range(most_steps):
        KV[:, k] = V[:, k] @ K
        for f, mask in enumerate(masks):
            v, basis = KV[f, k] * mask, V[f, : k + 1]
            diagonal[f, k] = v @ basis[k]
            for _ in range(2):
                v -= (basis @ v) @ basis
            off[f, k] = np.linalg.norm(v)
            V[f, k + 1] = v / off[f, k]
        if k % 10 < 9 and k < most_steps - 1:
            continue
        errors, residuals = np.zeros((2, len(ridges)))
        for f, mask in enumerate(masks):
            values, Q = eigh_tridiagonal(diagonal[f, : k + 1], off[f, :k])
            Z = (Q * Q[0]) @ (1 / (values[:, None] + ridges))
            residuals = np.maximum(residuals, off[f, k] * np.abs(Z[-1]))
            predicted = sizes[f] * Z.T @ KV[f, : k + 1][:, ~mask]
            errors += ((predicted - y[~mask]) ** 2).sum(axis=1)
        best = errors.argmin()
        if residuals[max(0, best - 1)] < 1e-3:
            break
    return errors[best], sizes[-1] * Z[:, best] @ V[-1, : k + 1]


def l2(train, test, y):
    """Ridge regression with the full product kernel. Tunes the ridge and the decay."""
    decay, dual = downhill(
        lambda decay: ridge_by_lanczos(
            product_kernel(train, train, decay), y - y.mean()
        ),
        start=3,
    )
    K = product_kernel(test, train, decay)
    return K @ dual.astype(K.dtype) + y.mean()


def mkl(train, test, y):
    """One kernel for each variable. Tunes the penalty and the decay.

    With explicit features, multiple kernel learning is the group Lasso.
    """
    groups = np.repeat(np.arange(len(train)), [len(F) for F in train])

    def fit(decay):
        model = GroupLassoCV(groups, alphas=26, eps=1e-4, cv=N_FOLDS)
        model.fit(np.vstack(scaled(train, decay)).T, y)
        return model.mse_path_.mean(axis=1).min(), model

    decay, model = downhill(fit, start=4)
    return model.predict(np.vstack(scaled(test, decay)).T)


def feature(variables, node):
    rows = [variables[i][j - 1] for i, j in node]
    return np.prod(rows, axis=0) if rows else np.ones(variables[0].shape[1])


def moved(node, variable, step):
    levels = dict(node)
    levels[variable] = levels.get(variable, 0) + step
    return tuple(sorted(pair for pair in levels.items() if pair[1]))


def forward_selection(variables, y, n_nodes):
    """Add the node that lowers the squared error most, among those whose parents are in."""
    n, n_nodes = len(y), min(n_nodes, len(y) // 2)
    Q, C = np.zeros((n_nodes, n), np.float32), np.empty((20_000, n), np.float32)
    # A candidate's product with the residual, and its squared norm: in all, and off Q.
    products, full, left = np.zeros((3, len(C)))
    r, chosen, candidates, new = y.astype(np.float32), {}, [], [()]
    for k in range(n_nodes):
        for node in new[: len(C) - len(candidates)]:
            c = len(candidates)
            C[c] = feature(variables, node)
            products[c], full[c] = C[c] @ r, C[c] @ C[c]
            candidates.append(node)
        m = len(candidates)
        fresh = slice(m - len(new), m)
        left[fresh] = full[fresh] - ((C[fresh] @ Q[:k].T) ** 2).sum(axis=1)
        independent = left[:m] > 1e-4 * full[:m]
        if not independent.any():
            break
        best = np.argmax(products[:m] ** 2 / np.where(independent, left[:m], np.inf))
        q, node = C[best].copy(), candidates[best]
        for _ in range(2):
            q -= (Q[:k] @ q) @ Q[:k]
        Q[k] = q / np.linalg.norm(q)
        overlaps, step = C[:m] @ Q[k], Q[k] @ r
        r -= step * Q[k]
        products[:m] -= step * overlaps
        left[:m] -= overlaps**2
        chosen[node], left[best] = None, 0
        children = [
            moved(node, i, 1)
            for i, F in enumerate(variables)
            if dict(node).get(i, 0) < len(F)
        ]
        new = [u for u in children if all(moved(u, i, -1) in chosen for i, _ in u)]
    return list(chosen)


def nested_fits(train, test, y, n_nodes, ridges):
    """Predictions by ridge, number of selected nodes and test row."""
    nodes = forward_selection(train, y, n_nodes)
    A, B = (np.array([feature(side, u) for u in nodes]) for side in (train, test))
    G, out = A @ A.T, []
    for ridge in ridges:
        penalty = np.r_[0, np.full(len(nodes) - 1, ridge * len(y))]
        L = cholesky(G + np.diag(penalty), lower=True)
        steps = solve_triangular(L, np.c_[A @ y, B], lower=True)
        out.append(np.cumsum(steps[:, :1] * steps[:, 1:], axis=0))
    return np.array(out)


def greedy(train, test, y):
    """Forward selection on the same DAG. Tunes the number of nodes and a ridge."""
    ridges, errors = np.array([1e-6, 1e-3, 1e-2, 1e-1]), []
    for mask in training_masks(len(y))[:-1]:
        inner, outer = ([F[:, rows] for F in train] for rows in (mask, ~mask))
        predicted = nested_fits(inner, outer, y[mask], MOST_NODES, ridges)
        errors.append(((predicted - y[~mask]) ** 2).sum(axis=2))
    total = sum(e[:, : min(e.shape[1] for e in errors)] for e in errors)
    ridge, last = np.unravel_index(total.argmin(), total.shape)
    return nested_fits(train, test, y, last + 1, ridges[[ridge]])[0, -1]

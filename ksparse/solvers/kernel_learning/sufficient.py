"""Bach's sufficient condition on a grid, a sum over all the descendants u of a source t.

It factors: the sum of |g_u|^2 / (sum of d_v, t <= v <= u)^2 is r' (entrywise product of
M[i, t_i]) r, where M[i, j] = sum over k >= j of K_ik / (the weights of levels j to k)^2.
"""

import numpy as np

from ..._core.aliases import Floats
from ..._core.machine import require_memory
from ..._core.threads import Team, checkpoint, slices
from .features import Features, Node

_TILE = 48
"""Samples on a side of a tile of pairs: enough for BLAS, and few for the cache."""


def descendant_sums(
    features: Features,
    weights: Floats,
    sources: list[Node],
    may_grow: bool,
    r: Floats,
    team: Team,
) -> Floats:
    """`weights` are the levels'. Unless the sources `may_grow`, no other variable joins them."""
    (p, q), n = (len(features.blocks), len(weights)), r.shape[1]
    width = max(len(block) for levels in features.blocks for block in levels)
    require_memory(8 * p * q * width * n, "the certificate", "do not certify")
    B = np.zeros((p * q, width, n))
    for i, levels in enumerate(features.blocks):
        for j, block in enumerate(levels):
            B[i * q + j, : len(block)] = features.block(i, j + 1)
    totals = np.r_[0, 1, 1 + weights.cumsum()]
    spans = totals[None, 1:] - totals[:-1, None]
    mix = np.triu(1 / np.where(spans > 0, spans, 1) ** 2)
    # A source is a stem in W times a last factor, so one product serves them all.
    stems = sorted({t[:k] for t in sources for k in range(len(t))}, key=len)
    row = {stem: k for k, stem in enumerate(stems)}
    ends = [t[-1] for t in sources]
    lasts, last_of = np.unique(ends, axis=0, return_inverse=True)
    stem_of, r = [row[t[:-1]] for t in sources], r * features.root

    def strip(a: slice) -> Floats:
        S = np.zeros((len(stems), len(lasts)))
        for b in slices(a.stop, _TILE):
            checkpoint()
            K = np.einsum("swa,swb->sab", B[:, :, a], B[:, :, b]).reshape(p, q, -1)
            M = mix[:, 1:] @ K
            base = may_grow * M[:, 0] + 1
            base[base == 0] = 1e-20  # It cancels in the ratios.
            M /= base[:, None]
            products = np.empty((len(stems), base.shape[1]))
            products[0] = base.prod(axis=0) * (r[:, a].T @ r[:, b]).ravel()
            for k, stem in enumerate(stems[1:], 1):
                np.multiply(products[row[stem[:-1]]], M[stem[-1]], out=products[k])
            S += (1 if a == b else 2) * (products @ M[tuple(lasts.T)].T)
        return S[stem_of, last_of.ravel()]

    with np.errstate(over="ignore", invalid="ignore"):
        return np.sum(team.map(strip, slices(n, _TILE)[::-1]), axis=0)

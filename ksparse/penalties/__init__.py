"""Penalties, each with its value, its proximal operator and what a duality gap needs."""

from .base import Penalty
from .entrywise import L0, L1, L2, ElasticNet, L1Ball
from .fused import TotalVariation
from .latent import LatentGroup
from .spectral import Rank, TraceNorm
from .structured import DAG, Group, SparseGroup

__all__ = [
    "DAG",
    "L0",
    "L1",
    "L2",
    "ElasticNet",
    "Group",
    "L1Ball",
    "LatentGroup",
    "Penalty",
    "Rank",
    "SparseGroup",
    "TotalVariation",
    "TraceNorm",
]

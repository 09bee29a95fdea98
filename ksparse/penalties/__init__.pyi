from .base import Penalty as Penalty
from .entrywise import (
    L0 as L0,
    L1 as L1,
    L2 as L2,
    ElasticNet as ElasticNet,
    L1Ball as L1Ball,
)
from .fused import TotalVariation as TotalVariation
from .latent import LatentGroup as LatentGroup
from .spectral import Rank as Rank, TraceNorm as TraceNorm
from .structured import DAG as DAG, Group as Group, SparseGroup as SparseGroup

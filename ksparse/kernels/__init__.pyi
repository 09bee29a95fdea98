from .base import (
    Kernel as Kernel,
    Normalized as Normalized,
    OnColumns as OnColumns,
    Product as Product,
    Scaled as Scaled,
    Sum as Sum,
)
from .gapped import GappedKmer as GappedKmer
from .geometry import center_gram as center_gram, feature_distances as feature_distances
from .graph import Graph as Graph
from .histograms import ChiSquare as ChiSquare, Intersection as Intersection
from .learned import Learned as Learned
from .pyramids import PyramidMatch as PyramidMatch, SpatialPyramid as SpatialPyramid
from .radial import Laplacian as Laplacian, Matern as Matern
from .relabelling import WeisfeilerLehman as WeisfeilerLehman
from .shortest_paths import ShortestPath as ShortestPath
from .strings import (
    Mismatch as Mismatch,
    Spectrum as Spectrum,
    Subsequence as Subsequence,
)
from .vector import (
    ANOVA as ANOVA,
    Gaussian as Gaussian,
    Linear as Linear,
    Polynomial as Polynomial,
    Sigmoid as Sigmoid,
)
from .walks import TreeWalk as TreeWalk, Walk as Walk
from .weighted_degree import WeightedDegree as WeightedDegree

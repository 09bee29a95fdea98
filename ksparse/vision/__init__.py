"""Images as input to kernels."""

from .descriptors import VisualWords, dense_descriptors
from .segmentation import segmentation_graph

__all__ = ["VisualWords", "dense_descriptors", "segmentation_graph"]

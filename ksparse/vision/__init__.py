"""Images as input to kernels."""

from .denoising import denoise
from .descriptors import VisualWords, dense_descriptors
from .inpainting import inpaint
from .segmentation import segmentation_graph

__all__ = [
    "VisualWords",
    "denoise",
    "dense_descriptors",
    "inpaint",
    "segmentation_graph",
]

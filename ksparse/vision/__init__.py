"""Restore images, and turn them into input for kernels."""

from .denoising import denoise
from .descriptors import dense_descriptors
from .inpainting import inpaint
from .segmentation import segmentation_graph
from .words import VisualWords

__all__ = [
    "VisualWords",
    "denoise",
    "dense_descriptors",
    "inpaint",
    "segmentation_graph",
]

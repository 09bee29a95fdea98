from .denoising import denoise as denoise
from .descriptors import dense_descriptors as dense_descriptors
from .inpainting import inpaint as inpaint
from .segmentation import segmentation_graph as segmentation_graph
from .words import VisualWords as VisualWords

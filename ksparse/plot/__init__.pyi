from .atoms import dictionary as dictionary
from .boundaries import decision_boundary as decision_boundary
from .effect_panels import effects as effects
from .hierarchies import hierarchy as hierarchy
from .paths import path as path
from .roc_curves import roc as roc
from .searches import cv_results as cv_results
from .weights import kernel_weights as kernel_weights

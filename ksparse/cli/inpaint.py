"""Fill in the marked pixels of a picture."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from .._core.aliases import Mask
from .._core.command import Command, Flag, Options, integer
from .._core.exceptions import warn
from ..io.files import check_writable, write_atomically
from ..vision.inpainting import inpaint
from .pictures import Picture, encode_picture, read_picture

COMMAND = Command(
    "inpaint",
    "IMAGE MASK OUT",
    [
        Flag(
            "--invert",
            "invert",
            "fill the pixels that would be kept, and keep the others",
        ),
        Flag("--jobs N", "jobs", "threads (every core)", integer),
        Flag("-q", "quiet", "show no progress"),
    ],
    "scratched.png scratches.png mended.png",
    "MASK is a picture of IMAGE's size, light where pixels are to be filled and dark elsewhere.\n"
    "If it has transparent parts, its opaque strokes are filled, whatever their colour.",
)


def _marked(mask: Picture) -> Mask:
    mask = mask if mask.key is None else mask.with_alpha_for_key()
    colours, alpha = np.atleast_3d(mask.colours), np.atleast_3d(mask.pixels)[..., -1]
    has_strokes = mask.colours.shape != mask.pixels.shape and np.ptp(alpha) > 0
    levels = (alpha if has_strokes else colours.max(axis=2)).astype(float)
    # Halfway, since a mask may hold 0 and 1, or have been blurred by JPEG.
    return levels > levels.max() / 2


def run(options: Options) -> None:
    picture, target = read_picture(Path(options["image"])), options["out"]
    holes = _marked(read_picture(Path(options["mask"]))) ^ bool(options["invert"])
    if holes.shape != picture.pixels.shape[:2]:
        sizes = ("{1} x {0}".format(*each.shape) for each in (holes, picture.pixels))
        raise ValueError("the mask has {} pixels, and the picture {}".format(*sizes))
    if holes.all():
        raise ValueError(
            "the mask marks every pixel: it should be light only where to fill"
        )
    if not holes.any():
        warn("the mask marks no pixel, so the picture is unchanged")
    elif holes.mean() > 0.9 and not options["invert"]:
        warn(
            f"the mask marks {holes.mean():.0%} of the pixels: --invert fills the others"
        )
    check_writable(target)
    # Fail before the long work, not after it.
    encode_picture(replace(picture, pixels=picture.pixels[:1, :1]), target)
    verbose = sys.stderr.isatty() and not options["quiet"]
    colours = inpaint(picture.colours, holes, n_jobs=options["jobs"], verbose=verbose)
    with write_atomically(target) as file:
        file.write(encode_picture(picture.with_colours(colours), target))

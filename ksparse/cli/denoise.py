"""Remove the noise from a picture."""

import sys
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from .._core.aliases import Array
from .._core.command import Command, Flag, Options, integer, number
from .._core.exceptions import warn
from .._core.extras import require
from ..io.files import check_writable, write_atomically
from ..vision.denoising import denoise

COMMAND = Command(
    "denoise",
    "IN OUT",
    [
        Flag(
            "--sigma SIGMA",
            "sigma",
            "the noise's deviation, in pixel values (estimated)",
            number,
        ),
        Flag(
            "--nonlocal",
            "nonlocal",
            "code similar patches together: slower, and better",
        ),
        Flag("--jobs N", "jobs", "threads (every core)", integer),
        Flag("-q", "quiet", "show no progress"),
    ],
    "--nonlocal noisy.jpg clean.png",
)
_TIFF = (".tif", ".tiff")


def _decode(data: bytes, suffix: str) -> tuple[Array, dict[str, Any]]:
    """The pixels, upright, and what else should be saved with them."""
    if suffix in _TIFF:  # Pillow would cut colours to 8 bits.
        with require("tifffile", "vision").TiffFile(BytesIO(data)) as file:
            page = file.pages[0]
            plain = page.photometric in (1, 2) and page.compression in (1, 8, 32946)
            if plain and len(file.pages) == 1:
                pixels = page.asarray()
                return np.moveaxis(pixels, 0, 2) if page.axes == "SYX" else pixels, {}
    picture = require("PIL.Image", "vision").open(BytesIO(data))
    if getattr(picture, "n_frames", 1) > 1 and picture.format != "MPO":
        raise ValueError(f"it has {picture.n_frames} frames")
    if picture.mode.startswith("RGB") and any(
        ";16" in str(part[3]) for part in picture.tile
    ):
        warn("16-bit colours are read as 8-bit: use an uncompressed TIFF to keep them")
    picture = require("PIL.ImageOps", "vision").exif_transpose(picture)
    profile = None if picture.mode == "CMYK" else picture.info.get("icc_profile")
    if picture.mode.split(";")[0] not in ("1", "L", "LA", "I", "F", "RGB", "RGBA"):
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    return np.array(picture), {"icc_profile": profile} if profile else {}


def _encode(pixels: Array, path: str, extras: dict[str, Any]) -> bytes:
    file, suffix = BytesIO(), Path(path).suffix.lower()
    n_channels = np.atleast_3d(pixels).shape[2]
    if suffix in _TIFF:
        kind = "rgb" if n_channels > 2 else "minisblack"
        alpha = ["unassalpha"] if n_channels in (2, 4) else None
        layout = "contig" if n_channels > 1 else None
        require("tifffile", "vision").imwrite(
            file, pixels, photometric=kind, planarconfig=layout, extrasamples=alpha
        )
        return file.getvalue()
    library = require("PIL.Image", "vision")
    if (kind := library.registered_extensions().get(suffix)) not in library.SAVE:
        raise ValueError(
            f"cannot write {path}: end its name in .png, .jpg, .tif or the like"
        )
    try:
        if pixels.itemsize > 1 and (kind, pixels.dtype.name) != ("PNG", "uint16"):
            raise ValueError
        library.fromarray(pixels).save(file, kind, quality=95, **extras)
    except (OSError, TypeError, ValueError):
        raise ValueError(
            f"cannot write {path}: {kind} does not hold {n_channels} channels of "
            f"{pixels.dtype}; use .tif"
        ) from None
    return file.getvalue()


def run(options: Options) -> None:
    source, target = Path(options["in"]), options["out"]
    data = source.read_bytes()
    try:
        pixels, extras = _decode(data, source.suffix.lower())
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # Decoders raise all kinds.
        cause = "its format is unknown" if "identify" in str(error) else error
        raise ValueError(f"cannot read {source} as a picture: {cause}") from None
    check_writable(target)
    _encode(pixels[:1, :1], target, extras)  # Fail before the long work, not after it.
    has_alpha = pixels.ndim == 3 and pixels.shape[2] in (2, 4)
    colours = pixels[..., :-1] if has_alpha else pixels
    colours[:] = denoise(
        colours,
        options["sigma"],
        method="nonlocal" if options["nonlocal"] else "plain",
        n_jobs=options["jobs"],
        verbose=sys.stderr.isatty() and not options["quiet"],
    )
    with write_atomically(target) as file:
        file.write(_encode(pixels, target, extras))

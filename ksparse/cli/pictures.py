"""Read and write picture files, with their depth, bands and transparency.

Pillow cuts colours to 8 bits and drops bands that it has no name for. So tifffile reads the
TIFFs that it can decode by itself, and Pillow reads the rest.
"""

from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from .._core.aliases import Array
from .._core.exceptions import warn
from .._core.extras import require

_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_OWN_COMPRESSIONS = ("NONE", "ADOBE_DEFLATE", "DEFLATE", "LZMA", "PACKBITS")
_BANDS = ("UNSPECIFIED", "ASSOCALPHA", "UNASSALPHA")  # By their codes in a TIFF.
_KEYED_MODES = ("L", "I", "I;16", "RGB")
_ORIENTATION, _ICC_PROFILE = 274, 34675  # TIFF's tags.
_JPEG_QUALITY = 95


@dataclass(frozen=True)
class Picture:
    pixels: Array  # Upright.
    # TIFF's name for each band beyond grey, or beyond RGB.
    extra_bands: tuple[str, ...]
    profile: bytes | None = None
    key: Any = None  # The one colour that is transparent, as a PNG may have.

    @property
    def colours(self) -> Array:
        """The bands that are not transparency. Only the last can be."""
        has_alpha = self.extra_bands and self.extra_bands[-1] != "UNSPECIFIED"
        return self.pixels[..., :-1] if has_alpha else self.pixels

    def _is_key(self, pixels: Array) -> Array:
        return (np.atleast_3d(pixels) == self.key).all(axis=2)

    def with_colours(self, colours: Array) -> "Picture":
        """The same pixels stay transparent, and no other becomes so."""
        changed = replace(self, pixels=self.pixels.copy())
        changed.colours[:] = colours
        if self.key is not None:
            np.atleast_3d(changed.pixels)[self._is_key(changed.pixels), 0] ^= 1
            changed.pixels[self._is_key(self.pixels)] = self.key
        return changed

    def with_alpha_for_key(self) -> "Picture":
        opaque = np.iinfo(self.pixels.dtype).max * ~self._is_key(self.pixels)
        pixels = np.dstack([self.pixels, opaque.astype(self.pixels.dtype)])
        return Picture(pixels, ("UNASSALPHA",), self.profile)


def _upright(pixels: Array, orientation: int) -> Array:
    """TIFF's orientations from 5 to 8 are those from 1 to 4, after a transposition."""
    if orientation > 4:
        pixels, orientation = pixels.swapaxes(0, 1), orientation - 4
    mirrored = {2: (1,), 3: (0, 1), 4: (0,)}.get(orientation, ())
    return np.ascontiguousarray(np.flip(pixels, mirrored))


def _read_with_pillow(data: bytes, page: int | None = None) -> Picture:
    image = require("PIL.Image", "vision").open(BytesIO(data))
    if page is not None:
        image.seek(page)
    elif getattr(image, "n_frames", 1) > 1 and image.format != "MPO":
        raise ValueError(f"it has {image.n_frames} frames")
    key = image.info.get("transparency") if image.mode in _KEYED_MODES else None
    if image.mode.startswith("RGB") and any(";16" in str(t[3]) for t in image.tile):
        warn("16-bit colours are read as 8-bit: use an uncompressed TIFF to keep them")
        key = key and tuple(level >> 8 for level in key)
    image = require("PIL.ImageOps", "vision").exif_transpose(image)
    profile = None if image.mode == "CMYK" else image.info.get("icc_profile")
    if image.mode.split(";")[0] not in ("1", "L", "LA", "I", "F", "RGB", "RGBA"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    extra_bands = ("UNASSALPHA",) if image.mode in ("LA", "RGBA") else ()
    return Picture(np.array(image), extra_bands, profile, key)


def _read_tiff(data: bytes) -> Picture:
    with require("tifffile", "vision").TiffFile(BytesIO(data)) as file:
        pages = list(file.pages)
        whole = [k for k, page in enumerate(pages) if not page.is_reduced] or [0]
        if len(whole) > 1:
            raise ValueError(f"it has {len(whole)} frames")
        page = pages[whole[0]]
        compression = getattr(page.compression, "name", page.compression)
        extra_bands = tuple(_BANDS[band] for band in page.extrasamples)
        if (
            compression in _OWN_COMPRESSIONS
            and page.photometric in (1, 2)  # Grey or RGB.
            and page.predictor in (1, 2)  # None, or differences of integers.
            and page.bitspersample in (1, 8, 16, 32, 64)
        ):
            pixels = page.asarray()
            pixels = np.moveaxis(pixels, 0, 2) if page.axes == "SYX" else pixels
            n_extra = page.samplesperpixel - (3 if page.photometric == 2 else 1)
            return Picture(
                _upright(pixels, int(page.tags.valueof(_ORIENTATION, 1))),
                (extra_bands + ("UNSPECIFIED",) * n_extra)[:n_extra],
                page.tags.valueof(_ICC_PROFILE),
            )
        layout = f"{page.samplesperpixel} bands of {page.bitspersample} bits"
    refusal = (
        f"{layout} with {compression} compression are not read: save it uncompressed"
    )
    if "UNSPECIFIED" in extra_bands:
        raise ValueError(refusal)
    try:
        return _read_with_pillow(data, whole[0])
    except (OSError, ValueError) as error:
        raise ValueError(f"it is damaged ({error}), or {refusal}") from None


def read_picture(path: Path) -> Picture:
    data = path.read_bytes()
    try:
        return (
            _read_tiff(data)
            if data.startswith(_TIFF_MAGIC)
            else _read_with_pillow(data)
        )
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # Decoders raise all kinds.
        unknown = str(error).startswith("cannot identify")
        cause = "its format is unknown" if unknown else error
        raise ValueError(f"cannot read {path} as a picture: {cause}") from None


def _encode_tiff(picture: Picture) -> bytes:
    file, n_bands = BytesIO(), np.atleast_3d(picture.pixels).shape[2]
    profile = picture.profile
    require("tifffile", "vision").imwrite(
        file,
        picture.pixels,
        photometric="rgb" if n_bands - len(picture.extra_bands) == 3 else "minisblack",
        planarconfig="contig" if n_bands > 1 else None,
        extrasamples=picture.extra_bands or None,
        extratags=[(_ICC_PROFILE, "B", len(profile), profile)] if profile else [],
    )
    return file.getvalue()


def encode_picture(picture: Picture, path: str) -> bytes:
    """In the format that the suffix of `path` names."""
    library = require("PIL.Image", "vision")
    kind = library.registered_extensions().get(Path(path).suffix.lower())
    if kind not in library.SAVE:
        raise ValueError(
            f"cannot write {path}: end its name in .png, .jpg, .tif or the like"
        )
    if picture.key is not None and kind in ("TIFF", "WEBP"):
        picture = picture.with_alpha_for_key()
    elif picture.key is not None and kind != "PNG":
        warn(f"{path} loses the transparent colour: use .png to keep it")
        picture = replace(picture, key=None)
    if kind == "TIFF":
        return _encode_tiff(picture)
    file, pixels = BytesIO(), picture.pixels
    n_bands = np.atleast_3d(pixels).shape[2]
    refusal = ValueError(
        f"cannot write {path}: {kind} does not hold {n_bands} channels of "
        f"{pixels.dtype}; use .tif"
    )
    too_deep = pixels.itemsize > 1 and (kind, pixels.dtype.name) != ("PNG", "uint16")
    # Pillow would write a second or a fourth band as alpha.
    if too_deep or (n_bands != 3 and "UNSPECIFIED" in picture.extra_bands):
        raise refusal
    extras = {"icc_profile": picture.profile, "transparency": picture.key}
    extras = {name: value for name, value in extras.items() if value is not None}
    try:
        library.fromarray(pixels).save(file, kind, quality=_JPEG_QUALITY, **extras)
    except (OSError, TypeError, ValueError):
        raise refusal from None
    return file.getvalue()

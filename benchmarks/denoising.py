"""Denoising and inpainting of scikit-image's photographs.

python benchmarks/denoising.py [camera | others | inpainting | large]...
"""

import sys
from functools import partial

import numpy as np
import skimage.data
from harness import (
    Verdicts,
    best_time,
    isolated,
    print_setting,
    time_and_memory,
)
from results import Table


def psnr(result, image):
    return 10 * np.log10(255**2 / np.mean((result - image) ** 2))


def photo(name):
    return getattr(skimage.data, name)().astype(float)


def run_denoise(name, sigma):
    """dB and seconds of each method; then the plain one's dB with sigma estimated."""
    from ksparse.vision import denoise

    image, row = photo(name), []
    noisy = image + sigma * np.random.default_rng(0).normal(size=image.shape)
    for method in ("plain", "nonlocal"):
        seconds, result = best_time(
            lambda m=method: denoise(noisy, sigma, method=m), most=1
        )
        row += [psnr(result, image), seconds]
    return *row, psnr(denoise(noisy), image)


def denoising_rows(title, names, sigmas):
    table = Table(
        title,
        "Photo",
        "Sigma",
        "Plain, dB",
        "s",
        "Non-local, dB",
        "s",
        "Plain, sigma estimated",
    )
    for name in names:
        for sigma in sigmas:
            row = isolated(run_denoise, name, sigma)
            table.add(
                name, sigma, *(f"{x:.{1 if i % 2 else 2}f}" for i, x in enumerate(row))
            )
    return row


def camera(verdicts):
    plain, _, joint, seconds, _ = denoising_rows("camera", ["camera"], [25])
    verdicts.at_least("plain, dB", plain, 29.45)
    verdicts.at_least("non-local, dB", joint, 29.8)
    verdicts.check("non-local within two minutes", seconds <= 120)


def others(verdicts):
    denoising_rows("others", ["brick", "coins", "chelsea"], [15, 25, 50])


def inpainting(verdicts):
    from skimage.restoration import inpaint_biharmonic

    from ksparse.vision import inpaint

    table = Table(
        "inpainting", "Photo, 256 x 256", "Missing", "dB", "s", "Biharmonic, dB", "s"
    )
    for name in ("camera", "brick", "chelsea"):
        image = photo(name)[40:296, 130:386]
        lines = np.arange(256) % 24 < 3
        masks = {
            "70% at random": np.random.default_rng(0).random((256, 256)) < 0.7,
            "lines 3 wide": lines | lines[:, None],
        }
        for label, mask in masks.items():
            row, axis = [], -1 if image.ndim == 3 else None
            for function, options in (
                (inpaint, {}),
                (inpaint_biharmonic, {"channel_axis": axis}),
            ):
                seconds, result = best_time(
                    partial(function, image, mask, **options), most=1
                )
                row += [f"{psnr(result, image):.2f}", f"{seconds:.1f}"]
            table.add(name, label, *row)


def run_large(task):
    """Seconds and MB, with the input, for 4000 x 6000 colour pixels of 8 bits."""
    from scipy.ndimage import zoom

    from ksparse.vision import denoise, inpaint

    rng = np.random.default_rng(0)
    image = np.tile(zoom(skimage.data.coffee(), (2, 2, 1), order=1), (5, 5, 1))
    for row in image:
        row[:] = (row + 15 * rng.normal(size=row.shape)).clip(0, 255)
    scratches = np.broadcast_to(np.arange(6000) % 1000 < 4, image.shape[:2])
    call = (
        partial(denoise, image)
        if task == "denoise"
        else partial(inpaint, image, scratches)
    )
    seconds, megabytes, _ = time_and_memory(call)
    return seconds, megabytes + image.nbytes / 2**20


def large(verdicts):
    table = Table("large", "24 megapixels", "Seconds", "MB")
    rows = {task: isolated(run_large, task) for task in ("denoise", "inpaint")}
    for task, row in rows.items():
        table.add(task, *row)
    verdicts.check("within 2 GB", max(row[1] for row in rows.values()) <= 2000)


if __name__ == "__main__":
    print_setting("scikit-image")
    verdicts = Verdicts()
    for part in (camera, others, inpainting, large):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part(verdicts)
    verdicts.exit()

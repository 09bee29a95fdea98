"""Remove the noise from a picture."""

import sys
from dataclasses import replace
from pathlib import Path

from .._core.command import Command, Flag, Options, integer, number
from ..io.files import check_writable, write_atomically
from ..vision.denoising import denoise
from .pictures import encode_picture, read_picture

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


def run(options: Options) -> None:
    picture, target = read_picture(Path(options["in"])), options["out"]
    check_writable(target)
    # Fail before the long work, not after it.
    encode_picture(replace(picture, pixels=picture.pixels[:1, :1]), target)
    colours = denoise(
        picture.colours,
        options["sigma"],
        method="nonlocal" if options["nonlocal"] else "plain",
        n_jobs=options["jobs"],
        verbose=sys.stderr.isatty() and not options["quiet"],
    )
    with write_atomically(target) as file:
        file.write(encode_picture(picture.with_colours(colours), target))

import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ksparse.vision import denoise

Image, tifffile = pytest.importorskip("PIL.Image"), pytest.importorskip("tifffile")
PICTURE = np.random.default_rng(0).normal(120, 10, (24, 30, 4)).astype(np.uint8)


def test_colours_are_denoised_and_alpha_is_kept(cli):
    Image.fromarray(PICTURE).save("in.png")
    assert not cli("denoise -q --sigma 10 --nonlocal in.png out.png").err
    expected = np.dstack(
        [denoise(PICTURE[..., :3], 10, method="nonlocal"), PICTURE[..., 3]]
    )
    assert_array_equal(Image.open("out.png"), expected)
    assert expected[..., :3].std() < 3


@pytest.mark.parametrize(
    "pixels", [PICTURE[..., :3] * np.uint16(200), PICTURE[..., 0] / np.float32(9)]
)
def test_a_tiff_keeps_its_depth(cli, pixels, monkeypatch):
    tifffile.imwrite("in.tif", pixels)
    assert not cli("denoise in.tif out.tif").err
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert not cli("denoise -q in.tif out.tif").err
    assert "denoise" in cli("denoise in.tif out.tif").err
    assert_array_equal(tifffile.imread("out.tif"), denoise(pixels))
    assert "use .tif" in cli("denoise in.tif out.jpg", 1).err


def test_grey_with_alpha_keeps_its_alpha_in_a_tiff(cli):
    Image.fromarray(PICTURE[..., :2]).save("in.png")
    cli("denoise in.png out.tif")
    with Image.open("out.tif") as written:
        assert_array_equal(written.getchannel("A"), PICTURE[..., 1])


def test_a_turned_photo_comes_out_upright(cli):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(PICTURE[..., :3]).save("in.jpg", exif=exif)
    cli("denoise in.jpg out.jpg")
    assert np.shape(Image.open("out.jpg")) == (30, 24, 3)


def test_failures_print_one_line_and_leave_the_output_whole(cli, monkeypatch):
    Image.fromarray(PICTURE).save("in.png")
    Image.fromarray(PICTURE[:4]).save("thin.png")
    Path("cut.png").write_bytes(Path("in.png").read_bytes()[:500])
    Path("out.png").write_text("old")
    for line, message in {
        "absent.png out.png": "No such file",
        "cut.png out.png": "cannot read cut.png",
        "out.png out.png": "format is unknown",
        "thin.png out.png": "smaller than a patch",
        "in.png out.txt": "end its name in",
        "in.png absent/out.png": "folder is missing",
        "--sigma -1 in.png out.png": "sigma",
    }.items():
        [printed] = cli(f"denoise {line}", 1).err.splitlines()
        assert message in printed
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    assert "ksparse[vision]" in cli("denoise in.png out.png", 1).err
    assert Path("out.png").read_text() == "old"

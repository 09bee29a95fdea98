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
    "pixels",
    [PICTURE[..., :3].astype(np.uint16) * 200, PICTURE[..., 0] / np.float32(9)],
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
    assert 'pip install ".[vision]"' in cli("denoise in.png out.png", 1).err
    assert Path("out.png").read_text() == "old"


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_a_tiff_is_shown_as_it_was(cli, orientation, compression):
    from PIL.ImageOps import exif_transpose

    image = Image.fromarray(PICTURE[..., :3])
    image.save("in.tif", tiffinfo={274: orientation}, compression=compression)
    cli("denoise --sigma 0 in.tif out.tif")
    image.getexif()[274] = orientation
    assert_array_equal(Image.open("out.tif"), exif_transpose(image))


@pytest.mark.parametrize(
    ("pixels", "key"),
    [
        (PICTURE[..., :3], (120,) * 3),
        (PICTURE[..., 0], 120),
        pytest.param(
            PICTURE[..., 0].astype(np.uint16) * 9,
            1080,
            marks=pytest.mark.skipif(
                Image.__version__ < "11", reason="older Pillow cannot write this input"
            ),
        ),
    ],
)
def test_a_transparent_colour_stays_on_its_pixels(cli, pixels, key):
    pixels = pixels.copy()
    pixels[:5] = key
    clear = (np.atleast_3d(pixels) == key).all(axis=2)
    Image.fromarray(pixels).save("in.png", transparency=key)
    cli("denoise in.png out.png")
    with Image.open("out.png") as written:
        assert written.info["transparency"] == key
        assert_array_equal((np.atleast_3d(written) == key).all(axis=2), clear)
        assert np.std(np.array(written)[~clear]) < pixels[~clear].std() / 2
    cli("denoise in.png out.tif")
    assert_array_equal(tifffile.imread("out.tif")[..., -1] == 0, clear)


@pytest.mark.parametrize(
    ("n_bands", "kind"), [(2, "minisblack"), (4, "minisblack"), (4, "rgb")]
)
def test_a_last_band_that_is_not_alpha_is_denoised(cli, n_bands, kind):
    pixels, extra = PICTURE[..., :n_bands], [0] * (1 if kind == "rgb" else n_bands - 1)
    tifffile.imwrite(
        "in.tif", pixels, photometric=kind, planarconfig="contig", extrasamples=extra
    )
    cli("denoise in.tif out.tif")
    with tifffile.TiffFile("out.tif") as written:
        assert list(written.pages[0].extrasamples) == extra
        assert_array_equal(written.asarray(), denoise(pixels))
    assert "use .tif" in cli("denoise in.tif out.png", 1).err


def retag(path, **values):
    with tifffile.TiffFile(path, mode="r+b") as file:
        for name, value in values.items():
            file.pages[0].tags[name].overwrite(value)


def test_four_bits_and_thumbnails_are_read_and_a_strange_compression_is_named(cli):
    grey = PICTURE[..., 0] >> 4
    tifffile.imwrite("in.tif", grey[:, ::2] << 4 | grey[:, 1::2])
    retag("in.tif", BitsPerSample=4, ImageWidth=30)
    cli("denoise --sigma 0 in.tif out.png")
    assert_array_equal(Image.open("out.png"), 17 * grey)

    with tifffile.TiffWriter("in.tif") as file:
        file.write(grey[::4, ::4], subfiletype=1)
        file.write(grey)
    cli("denoise --sigma 0 in.tif out.png")
    assert_array_equal(Image.open("out.png"), grey)

    tifffile.imwrite("in.tif", [grey, grey], photometric="minisblack")
    assert "2 frames" in cli("denoise in.tif out.png", 1).err
    tifffile.imwrite("in.tif", grey)
    retag("in.tif", Compression=34712)
    assert "JPEG2000 compression" in cli("denoise in.tif out.png", 1).err

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ksparse.vision import denoise, inpaint, tiles
from ksparse.vision.denoising import _estimate_sigma
from ksparse.vision.patches import PatchCoder, places

y, x = np.mgrid[:56, :64]
GREY = (
    100
    + 50 * np.sin((x + 2 * y) / 3) * (x < 32)
    + 60.0 * (np.hypot(x - 45, y - 25) < 12)
)
COLOUR = np.dstack([GREY, 250 - GREY, GREY / 2 + y])[:40, 15:55]
FAST = {"patch_size": 5, "n_atoms": 48}


def noisy(image, sigma=15):
    return image + sigma * np.random.default_rng(0).normal(size=image.shape)


def error(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def test_camera_reaches_its_figures():
    image = pytest.importorskip("skimage.data").camera()
    assert (
        20
        * np.log10(255 / error(denoise(noisy(image, 25), 25, method="nonlocal"), image))
        >= 29.8
    )


@pytest.mark.parametrize("image", [GREY, COLOUR], ids=["grey", "colour"])
def test_each_method_lowers_the_error_and_groups_lower_it_more(image):
    plain, joint = (
        error(denoise(noisy(image), method=m, **FAST), image)
        for m in ("plain", "nonlocal")
    )
    assert joint < plain < 7


@pytest.mark.parametrize("size", [1, 5])
def test_joint_codes_equal_forward_selection_by_least_squares(size):
    rng = np.random.default_rng(0)
    atoms = rng.normal(size=(60, 32))
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    image = (2 * rng.normal(size=(4, 4 * size, 2))).astype(np.float32)
    noise = PatchCoder(atoms, 4, 8).noise(
        image, 4 * np.arange(size)[None], deviations=0
    )
    patches = np.array(
        [(p - p.mean(axis=(0, 1))).ravel() for p in np.split(image, size, axis=1)]
    )

    def residual(chosen):
        return patches - patches @ np.linalg.pinv(atoms[chosen]) @ atoms[chosen]

    chosen = []
    while (residual(chosen) ** 2).sum() > 30 * size:
        chosen.append(
            np.argmin([(residual([*chosen, j]) ** 2).sum() for j in range(60)])
        )
    assert len(chosen) > 3
    assert_allclose(
        noise, np.hstack(residual(chosen).reshape(size, 4, 4, 2)), atol=1e-4
    )


def test_groups_hold_the_nearest_patches():
    image = (0.6 * np.random.default_rng(0).normal(size=(12, 14, 2))).astype(np.float32)
    starts = places(image.shape, 3, 1)
    rows, columns = np.divmod(starts, 14)
    patches = np.array(
        [
            image[i : i + 3, j : j + 3].ravel()
            for i, j in zip(rows, columns, strict=True)
        ]
    )
    groups = PatchCoder(np.eye(18), 3, 20).match(image, starts, 3)
    for i, group in enumerate(groups):
        distances = ((patches - patches[i]) ** 2).sum(axis=1)
        allowed = (
            (distances < 16)
            & (abs(rows - rows[i]) <= 3)
            & (abs(columns - columns[i]) <= 3)
        )
        assert_array_equal(
            group[group >= 0], starts[allowed][distances[allowed].argsort()][:20]
        )
    assert 0 < np.mean(groups[:, -1] < 0) < 1


@pytest.mark.parametrize("sigma", [0.5, 30])
def test_sigma_is_estimated_in_spite_of_a_clean_border(sigma):
    image = np.pad(noisy(np.tile(GREY, (2, 2)), sigma), ((0, 60), (0, 0)))[..., None]
    assert _estimate_sigma(
        image, np.arange(1), np.random.default_rng(0)
    ) == pytest.approx(sigma, rel=0.08)


def test_tiles_and_threads_leave_no_seams(monkeypatch):
    expected = denoise(noisy(GREY), 15, n_jobs=1, **FAST)
    monkeypatch.setattr(tiles, "_TILE", 20)
    assert_allclose(denoise(noisy(GREY), 15, n_jobs=2, **FAST), expected, atol=0.01)


@pytest.mark.parametrize(
    ("dtype", "unit", "zero"),
    [
        ("u1", 1, 0),
        ("i1", 1, -128),
        (">u2", 256, 0),
        ("i8", 2**55, 0),
        ("f2", 1, 0),
        ("f4", 1e30, 0),
        ("f8", 1e-200, 0),
        ("f8", 1, 1e12),
    ],
)
def test_any_dtype_and_unit_come_back_as_they_came(dtype, unit, zero):
    clean, mask = GREY[10:40, 20:50], np.eye(30, dtype=bool)
    image = (noisy(clean) * unit + zero).astype(dtype)[:, ::-1]
    image.flags.writeable = False
    result, filled = denoise(image, 15 * unit, **FAST), inpaint(image, mask, **FAST)
    assert result.dtype == filled.dtype == image.dtype
    assert error((result[:, ::-1].astype(float) - zero) / unit, clean) < 8
    assert error((filled[:, ::-1].astype(float) - zero) / unit, clean) < 17
    assert_array_equal(filled[~mask], image[~mask])


def test_repeated_and_constant_channels_do_not_count():
    grey = noisy(GREY)
    result = denoise(np.dstack([grey, grey, grey, 0 * grey + 255]), **FAST)
    assert_allclose(result, np.dstack([denoise(grey, **FAST)] * 3 + [0 * grey + 255]))


def test_nothing_is_removed_where_there_is_no_noise():
    assert_array_equal(denoise(GREY, 0), GREY)
    assert_allclose(denoise(noisy(GREY), 1e-6, **FAST), noisy(GREY), atol=1e-5)
    assert_array_equal(denoise(np.full((9, 9), 7)), 7)
    assert_array_equal(denoise(x > 30), x > 30)
    assert_array_equal(inpaint(GREY, x < 0), GREY)
    assert denoise(noisy(GREY)[:8, :8], 1e300).std() < 1e-3


@pytest.mark.parametrize("image", [GREY, COLOUR], ids=["grey", "colour"])
def test_inpainting_restores_texture_and_ignores_what_the_holes_hold(image):
    mask = np.random.default_rng(0).random(image.shape) < 0.5
    result = inpaint(np.where(mask, np.nan, image), mask, **FAST)
    assert error(result, image) < 5
    assert_array_equal(result, inpaint(np.where(mask, 1e9, image), 255 * mask, **FAST))


def test_a_wide_hole_is_filled_between_its_sides():
    mask = (abs(x - 32) < 20) & (abs(y - 28) < 20)
    assert np.abs(inpaint(np.where(mask, -99, x + 0.0), mask, **FAST) - x).max() < 10


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: denoise(GREY[:7], 1), "smaller than a patch"),
        (lambda: inpaint(GREY[:, :3], x[:, :3] == 1), "smaller than a patch"),
        (lambda: denoise(GREY[:0]), "empty"),
        (lambda: denoise(GREY[0]), "shape"),
        (lambda: denoise(GREY + 1j), "real numbers"),
        (lambda: denoise(np.where(x == 3, np.nan, GREY)), "NaN"),
        (lambda: denoise(GREY, -1), "sigma"),
        (lambda: denoise(GREY[:8, :8]), "give sigma"),
        (lambda: denoise(noisy(np.ones((9, 9, 20))), 1), "fewer channels"),
        (lambda: inpaint(GREY, x.T > 3), "mask must have"),
        (lambda: inpaint(GREY, x >= 0), "whole image"),
        (lambda: inpaint(np.where(x == 3, np.inf, GREY), x == 4), "outside the mask"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()

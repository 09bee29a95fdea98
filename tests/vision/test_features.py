import pickle
import sys

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.spatial.distance import cdist
from sklearn.pipeline import make_pipeline
from support import parametrize_with_checks

from ksparse import SVC, io
from ksparse.kernels import SpatialPyramid
from ksparse.vision import VisualWords, dense_descriptors, segmentation_graph


@pytest.mark.parametrize("shape", [(30, 41), (25, 20, 3), (1, 60)], ids=str)
def test_the_graph_describes_its_segments(shape):
    image = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    graph, segments = segmentation_graph(image, 9, n_bins=2, return_segments=True)
    assert graph.n_nodes == 9
    colors = (
        np.atleast_3d(image) // 128 @ 2 ** np.arange(3 if len(shape) == 3 else 1)[::-1]
    )
    for node in range(9):
        inside = segments == node
        assert ndimage.label(inside)[1] == 1
        assert_allclose(graph.node_weights[node], inside.mean())
        counts = np.bincount(colors[inside], minlength=graph.labels.shape[1])
        assert_allclose(graph.labels[node], counts / inside.sum())
        touching = set(segments[ndimage.binary_dilation(inside)]) - {node}
        assert set(graph.adjacency[node].indices) == touching


def test_regions_follow_colours_and_neighbours_run_clockwise():
    blocks = np.array([[1, 1, 2], [4, 0, 2], [4, 3, 3]])
    image = np.kron(blocks, np.ones((12, 12))) / 5
    noise = np.random.default_rng(0).uniform(0, 0.01, image.shape)
    graph, segments = segmentation_graph(image + noise, 5, return_segments=True)
    block_of = np.empty(5, int)
    block_of[segments[6::12, 6::12]] = blocks
    assert np.mean(block_of[segments] == image * 5) > 0.9
    ring = block_of[graph.neighbor_order[segments[18, 18]]]
    assert np.roll(ring, -ring.argmin()).tolist() == [1, 2, 3, 4]


def test_the_orders_are_a_planar_embedding():
    image = np.random.default_rng(1).random((30, 30))
    graph = segmentation_graph(image, 10**6)
    embedding = nx.PlanarEmbedding()
    embedding.set_data(
        {r: ring.tolist() for r, ring in enumerate(graph.neighbor_order)}
    )
    assert graph.n_nodes > 50
    embedding.check_structure()  # Raises unless Euler's formula holds.


@pytest.mark.parametrize("shape", [(1, 1), (8, 8)])
def test_a_flat_image_is_one_region(shape):
    graph = segmentation_graph(np.ones(shape))
    assert_array_equal(graph.labels, np.eye(16)[-1:])


def test_sixteen_bit_images_may_have_either_byte_order():
    image = np.random.default_rng(0).integers(65536, size=(9, 9))
    little, big = (segmentation_graph(image.astype(order + "u2"), 3) for order in "<>")
    assert_array_equal(little.labels, big.labels)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "skimage.segmentation", None)
    with pytest.raises(ImportError, match=r"\.\[vision\]"):
        segmentation_graph(np.eye(4))


def test_descriptors_equal_a_loop_over_pixels():
    image = np.random.default_rng(0).random((13, 10))
    positions, descriptors = dense_descriptors(image, 6, 3, n_cells=2)
    down, right = np.gradient(image)
    corners = [(top, left) for top in (0, 3, 6) for left in (0, 3)]
    assert_allclose(positions, (np.array(corners) + 3) / (13, 10))
    for (top, left), descriptor in zip(corners, descriptors, strict=True):
        cells = np.zeros((2, 2, 8))
        for y, x in np.ndindex(6, 6):
            slope = complex(right[top + y, left + x], down[top + y, left + x])
            k, share = divmod(np.angle(slope) / (np.pi / 4), 1)
            cells[y // 3, x // 3, [int(k), int(k) + 1]] += (
                abs(slope) * np.r_[1 - share, share]
            )
        clipped = np.minimum(cells.ravel() / np.linalg.norm(cells), 0.2)
        assert_allclose(descriptor, clipped / np.linalg.norm(clipped), atol=1e-12)
    assert not dense_descriptors(np.ones((16, 16, 3)))[1].any()


@pytest.mark.parametrize(
    ("scale", "shift"), [(1, 0), (1, 1e9), (1e200, 0), (1e-200, 0)]
)
def test_words_are_a_fixed_point_of_k_means(scale, shift):
    X = np.random.default_rng(0).normal(size=(200, 6))
    model = VisualWords(7, max_iter=200).fit(X * scale + shift)
    words = model.predict(X * scale + shift)
    centers = (model.cluster_centers_ - shift) / scale
    assert_array_equal(words, cdist(X, centers).argmin(axis=1))
    assert_allclose(centers, [X[words == k].mean(axis=0) for k in range(7)], atol=1e-6)


def test_there_are_no_more_words_than_distinct_descriptors():
    assert len(VisualWords().fit(np.tile(np.eye(3), (9, 1))).cluster_centers_) == 3


def test_a_pipeline_from_descriptors_to_a_spatial_pyramid(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(20) % 2
    images = rng.random((20, 16, 16)) / 9
    for image, side in zip(images, y, strict=True):
        image[::4, 8 * side : 8 * side + 8] = 1
    X = [dense_descriptors(image, 8) for image in images]
    model = make_pipeline(VisualWords(5), SVC(kernel=SpatialPyramid())).fit(
        X[:10], y[:10]
    )
    assert model.score(X[10:], y[10:]) == 1
    io.save(model[0], tmp_path / "words")
    for twin in (io.load(tmp_path / "words"), pickle.loads(pickle.dumps(model[0]))):
        points, none = twin.transform([X[0], (X[0][0][:0], X[0][1][:0])])
        assert_array_equal(points, np.c_[X[0][0], model[0].predict(X[0][1])])
        assert none.shape == (0, 3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@parametrize_with_checks([VisualWords(3)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: segmentation_graph(np.eye(4) * 255), "floats from 0 to 1"),
        (lambda: segmentation_graph(np.eye(4) * np.nan), "image contains NaN"),
        (lambda: segmentation_graph(np.ones((3, 9, 9))), "up to 4 channels"),
        (lambda: segmentation_graph(np.eye(4), 0), "n_segments must be"),
        (lambda: dense_descriptors(np.eye(4)), "does not fit"),
        (lambda: dense_descriptors(np.eye(9), 6), "multiple of n_cells"),
        (
            lambda: VisualWords().fit([([[0]], [[1]]), ([[0]], [[1, 2]])]),
            r"X\[1\] has descriptors of 2",
        ),
        (
            lambda: VisualWords().fit([([[0]], [[1], [2]])]),
            r"X\[0\] must be \(positions",
        ),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()

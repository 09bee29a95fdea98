"""Files that are cut short, follow another habit, or cannot hold what is written."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import ksparse as ks
from ksparse import io


def time_stamped():
    g = np.random.default_rng(0)
    Z = g.normal(size=(300, 4))
    z = 1 * (Z[:, 0] + 0.5 * g.normal(size=300) > 0)
    Z[:, 3] = 1.7e9 + g.integers(0, 1000, 300)
    return Z, z


@pytest.mark.parametrize("layout", [np.array, sp.csr_matrix])
@pytest.mark.parametrize(
    ("kind", "n_classes"),
    [(ks.SVC, 2), (ks.SVC, 3), (ks.SVC, 4), (ks.NuSVC, 2), (ks.SVR, 2)],
)
def test_a_linear_model_far_from_zero_survives_its_file(
    tmp_path, kind, n_classes, layout
):
    svmutil = pytest.importorskip("libsvm.svmutil")
    Z, z = time_stamped()
    z = np.minimum(z + 2 * (Z[:, 1] > 0) * (n_classes > 2), n_classes - 1)
    model = kind(kernel="linear").fit(layout(Z), z)
    io.save_libsvm(model, path := tmp_path / "model")
    theirs = svmutil.svm_predict(z, Z, svmutil.svm_load_model(str(path)), "-q")[0]
    for found in (io.load_libsvm(path).predict(Z), theirs):
        assert_allclose(found, model.predict(Z), atol=1e-6)
    if (kind, n_classes) == (ks.SVC, 2):
        assert np.mean(theirs == z) == pytest.approx(0.833, abs=1e-3)


def test_an_index_beyond_a_c_int_is_refused(tmp_path):
    wide = sp.csr_matrix(([1.0, 2], [0, 2**31 - 1], [0, 1, 2]), (2, 2**31))
    model = ks.SVC().fit(wide, [0, 1])
    io.save_libsvm(model, tmp_path / "model", zero_based=True)
    with pytest.raises(ValueError, match="indices up to 2147483647"):
        io.save_libsvm(model, tmp_path / "model")


def test_a_way_of_breaking_ties_is_not_dropped_silently(tmp_path):
    model = ks.SVC(break_ties=True).fit(np.eye(3), [0, 1, 2])
    with pytest.warns(UserWarning, match="break_ties"):
        io.save_libsvm(model, tmp_path / "model")


@pytest.mark.parametrize(
    ("text", "habit"),
    [
        ("3 5 4\n0,2 0:1\n", "line 1: a first line of counts"),
        ("\n3 5\r\n1 1:1\r\n", "line 2: a first line of counts"),
        ("1 qid:1 cost:2.5 1:1\n", "SVMlight's cost: field.*sample_weight"),
        ("1 1:1\n1 sid:3 1:1\n", "line 2: SVMlight's sid: field"),
        ("1 1:1\n3 5 4\n", "line 2: expected index:value"),
    ],
)
def test_other_habits_are_named(tmp_path, text, habit):
    (tmp_path / "data").write_text(text)
    with pytest.raises(ValueError, match=habit):
        io.load_svmlight(tmp_path / "data", zero_based=True, multilabel=True)


def write_rings(folder, n_edges=None, between=", ", form="{}", edge_labels=False):
    """Ten rings of five nodes."""
    pairs = [(k, k - k % 5 + (k + 1) % 5) for k in range(50)]
    edges = [edge for a, b in pairs for edge in ((a + 1, b + 1), (b + 1, a + 1))]
    files = {
        "A": edges[:n_edges],
        "graph_indicator": [[1 + k // 5] for k in range(50)],
        "graph_labels": [[k % 2] for k in range(10)],
        "node_labels": [[k % 3] for k in range(50)],
    } | ({"edge_labels": [[0]] * 100} if edge_labels else {})
    folder.mkdir(exist_ok=True)
    for part, rows in files.items():
        lines = (between.join(map(form.format, row)) + "\n" for row in rows)
        (folder / f"RINGS_{part}.txt").write_text("".join(lines))


@pytest.mark.parametrize(
    ("between", "form"), [(" ", "{}"), ("\t", "{:.1f}"), (",", "{:.18e}")]
)
@pytest.mark.parametrize("subfolder", ["", "raw"])
def test_graphs_as_other_tools_write_them(tmp_path, between, form, subfolder):
    write_rings(tmp_path / subfolder, between=between, form=form)
    graphs, y = io.load_tu(tmp_path)
    assert y.tolist() == [0, 1] * 5 and y.dtype == graphs[0].labels.dtype == np.int64
    assert [graph.adjacency.nnz for graph in graphs] == [10] * 10
    assert graphs[1].labels.tolist() == [2, 0, 1, 2, 0]


@pytest.mark.parametrize("edge_labels", [False, True])
def test_a_list_of_edges_that_is_cut_short_is_noticed(tmp_path, edge_labels):
    # Without labels, a last ring that lacks whole edges at its end could be a path.
    for n_edges in set(range(1, 100)) - (set() if edge_labels else {96, 98}):
        write_rings(tmp_path, n_edges, edge_labels=edge_labels)
        with pytest.warns(UserWarning, match="RINGS_A.txt may be cut short"):
            io.load_tu(tmp_path)


@pytest.mark.parametrize("redirected", [True, False])
def test_an_archive_goes_whole_through_standard_output(tmp_path, redirected):
    code = (
        "import ksparse as ks\n"
        "ks.io.save(ks.SVC().fit([[0], [1]], [3, 4]), '/dev/stdout')"
    )
    with open(tmp_path / "model", "wb") as file:
        out = file if redirected else subprocess.PIPE
        done = subprocess.run([sys.executable, "-c", code], stdout=out, check=True)
        file.write(done.stdout or b"")
    assert_array_equal(io.load(tmp_path / "model").predict([[0], [1]]), [3, 4])

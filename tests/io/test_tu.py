import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ksparse.io import load_tu

FILES = {
    "A": "1, 3\n3, 1\n2, 4\n2, 4\n",
    "graph_indicator": "1\n2\n1\n2\n3\n",
    "graph_labels": "1\n-1\n1\n",
    "node_labels": "7\n8\n9\n7\n0\n",
    "node_attributes": "0.5, 1\n2,3\n4, 5\n6, 7\n8, 9e0\n",
}


def write(folder, change=str.encode, **files):
    for part, text in (FILES | files).items():
        if text is not None:
            (folder / f"TOY_{part}.txt").write_bytes(change(text))
    return folder


@pytest.mark.parametrize(
    "change",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", " \r").strip().encode("utf-16"),
    ],
)
def test_graphs_are_read(tmp_path, change):
    graphs, y = load_tu(write(tmp_path, change))
    assert y.tolist() == [1, -1, 1]
    assert [g.labels.tolist() for g in graphs] == [[7, 9], [8, 7], [0]]
    assert [g.adjacency.toarray().tolist() for g in graphs] == [
        [[0, 1], [1, 0]],
        [[0, 1], [0, 0]],
        [[0]],
    ]
    assert_array_equal(
        load_tu(tmp_path, attributes=True)[0][0].labels, [[0.5, 1], [4, 5]]
    )


def test_optional_files(tmp_path):
    graphs, y = load_tu(write(tmp_path, node_labels=None, graph_labels=None))
    assert y is None and graphs[0].labels is None
    (tmp_path / "TOY_graph_attributes.txt").write_text("0.5\n1\n2\n")
    assert load_tu(tmp_path)[1].tolist() == [0.5, 1, 2]


def test_an_empty_list_of_edges_is_read_with_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="may be cut short: it has 0 edges"):
        graphs, _ = load_tu(write(tmp_path, A=""))
    assert graphs[0].adjacency.nnz == 0


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"A": "1, 3\n\n0, 1\n"}, "A.txt: line 3: nodes are numbered from 1 to 5"),
        ({"A": "1, 2\n"}, "line 1: the edge joins two graphs"),
        ({"A": "1, 3\n3;1\n"}, "line 2: expected 2 whole numbers"),
        ({"A": "1, 3.5\n"}, "line 1: expected 2 whole numbers"),
        ({"node_attributes": "1\n2\nnan\n4\n5\n"}, "line 3: expected a finite number"),
        ({"node_attributes": "1\n"}, "expected 5 lines, got 1"),
        ({"graph_labels": "1\n"}, "line 2: graphs are numbered from 1 to 1"),
        ({"graph_labels": "1\n" * 4}, "ends at graph 3, but y has 4"),
        ({"graph_indicator": ""}, "no nodes"),
        ({"graph_indicator": None}, "must hold one file named"),
    ],
)
def test_bad_files_are_named(tmp_path, files, message):
    with pytest.raises(ValueError, match=message):
        load_tu(write(tmp_path, **files), attributes=True)


def test_the_public_sets(public_data):
    graphs, y = load_tu(public_data / "MUTAG")
    assert (len(graphs), sum(g.n_nodes for g in graphs), np.sum(y == 1)) == (
        188,
        3371,
        125,
    )
    graphs, y = load_tu(public_data / "ENZYMES", attributes=True)
    assert np.concatenate([g.labels for g in graphs]).shape == (19580, 18)


def test_edge_labels_follow_their_edges(tmp_path):
    graphs, _ = load_tu(
        write(tmp_path, A="2,4\n3,1\n1,3\n2,4\n", edge_labels="5\n0\n6\n5\n")
    )
    assert [g.edge_labels.tolist() for g in graphs] == [[6, 0], [5], []]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\n1\n2\n3\n", "line 4: this edge was listed before"),
        ("1\n1\n", "expected 4 lines"),
        ("1\nx\n2\n2\n", "line 2"),
    ],
)
def test_flawed_edge_labels_are_left_out_with_a_warning(tmp_path, text, message):
    with pytest.warns(UserWarning, match=f"edge labels are left out: .*{message}"):
        graphs, _ = load_tu(write(tmp_path, edge_labels=text))
    assert graphs[0].edge_labels is None

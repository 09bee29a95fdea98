"""SPAMS's names, and its helpers for algebra, pictures and structures."""

import inspect

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from spams_peer import assert_same, real
from support import dense

from ksparse import ConvergenceWarning
from ksparse.compat import spams as ours

F, rng = np.asfortranarray, np.random.default_rng(0)
A, B = F(rng.normal(size=(9, 12))), F(rng.normal(size=(9, 12)))
SQUARE = F(A @ A.T)


def test_every_function_exists_and_takes_its_arguments_in_order():
    functions = inspect.getmembers(real, inspect.isfunction)
    assert len(functions) > 35
    for name, function in functions:
        if not name.startswith("_"):
            mine = inspect.signature(getattr(ours, name)).parameters.values()
            names = [
                each.name for each in mine if each.kind == each.POSITIONAL_OR_KEYWORD
            ]
            assert names == list(inspect.signature(function).parameters)[: len(names)]


@pytest.mark.parametrize("pair", [(ours, real), (ours.spams_wrap, real.spams_wrap)])
def test_the_constants(pair):
    mine, theirs = ({k: getattr(m, k) for k in dir(m) if k.isupper()} for m in pair)
    assert mine == theirs


CALLS = [
    ("sort", A.ravel()),
    ("sort", A.ravel(), False),
    ("calcAAt", sp.csc_matrix(A)),
    ("calcXAt", A, sp.csc_matrix(B)),
    ("calcXY", SQUARE, B),
    ("calcXYt", A, B),
    ("calcXtY", A, B),
    ("mult", A, F(B.T), True, True),
    ("invSym", SQUARE),
    ("conjGrad", SQUARE, A[:, 0].copy(), B[:, 0].copy(), 1e-18, 50),
    ("im2col_sliding", A, 2, 3),
    ("im2col_sliding", F(A, np.float32), 3, 2, True),
    ("displayPatches", A),
    ("displayPatches", F(abs(A[:4, :9]))),
    *[("bayer", A.ravel()[:n], offset) for offset in range(4) for n in (27, 48, 50)],
]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call[0])
def test_a_helper_gives_their_result(call):
    assert_same(*call)
    assert getattr(ours, call[0])(*call[1:]).flags.f_contiguous


def test_conjGrad_says_when_it_falls_short():
    with pytest.warns(ConvergenceWarning, match="itermax"):
        ours.conjGrad(SQUARE, A[:, 0], itermax=2)


def test_colour_atoms_keep_their_planes():
    picture = ours.displayPatches(np.repeat([[0.0], [1], [2]], 4, axis=0))
    assert_array_equal(picture[1:3, 1:3], np.tile([0, 0.5, 1], (2, 2, 1)))


TEXT = "# A tree.\n0 1 [] -> 1 3\n1 2.5 [0 1] -> 2\n\n2 3 [2]\n3 2 [3 4]\n"


def assert_same_dicts(mine, theirs):
    assert mine.keys() == theirs.keys()
    for key, value in theirs.items():
        assert (type(mine[key]), mine[key].dtype) == (type(value), value.dtype)
        assert_array_equal(dense(mine[key]), dense(value))


def test_structures_equal_theirs(tmp_path):
    (path := tmp_path / "tree.txt").write_text(TEXT)
    listed, degrees = real.readGroupStruct(str(path)), np.int32([2, 3, 1])
    path.write_text(TEXT.replace("\n", "\r\n"), "utf-16")
    assert ours.readGroupStruct(path) == ours.groupStructOfString(TEXT) == listed
    assert ours.simpleGroupTree(degrees) == real.simpleGroupTree(degrees)
    for nodes in (listed, ours.simpleGroupTree(degrees)):
        assert_same_dicts(
            ours.graphOfGroupStruct(nodes), real.graphOfGroupStruct(nodes)
        )
        mine, theirs = ours.treeOfGroupStruct(nodes), real.treeOfGroupStruct(nodes)
        assert (mine[0].tolist(), mine[2]) == (theirs[0].tolist(), theirs[2])
    assert_same_dicts(
        ours.treeOfGroupStruct(listed)[1], real.treeOfGroupStruct(listed)[1]
    )


def test_a_permuted_tree_is_the_same_penalty_as_its_graph():
    nodes = ours.groupStructOfString(
        "0 1 [4] -> 2 1\n2 .3 [0 5] -> 3\n1 .2 [3 1]\n3 .4 [2]"
    )
    order, tree, n = ours.treeOfGroupStruct(nodes)
    expected = real.proximalGraph(
        F(A[:n]), real.graphOfGroupStruct(nodes), regul="graph"
    )
    assert_allclose(
        real.proximalTree(F(A[order]), tree, regul="tree-linf"),
        expected[order],
        atol=1e-9,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 1 [0]\n1 x [1]", "line 2 is not"),
        ("0 1 0", "line 1 is not"),
        ("0 1 [0] -> 2\n2 1 [1]", "numbered 0, 1, 2"),
        ("0 1 [0] -> 1", "child 1, which is absent"),
        ("0 1 [0]\n1 1 [1] -> 2\n2 1 [2] -> 1", "one tree"),
        ("0 1 [0] -> 0", "one tree"),
        ("0 1 [0] -> 1\n1 1 [0]", "in one node"),
    ],
)
def test_a_wrong_structure_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        ours.treeOfGroupStruct(ours.groupStructOfString(text))

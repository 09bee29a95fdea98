import gzip

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, strategies as st
from numpy.testing import assert_array_equal
from sklearn.datasets import load_svmlight_file

from ksparse.io import dump_svmlight, load_svmlight

CLEAN = "1 1:0.5 3:-2\n-1\n2 2:1e3\n"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("data") / "data.txt"


def load(path, text, **options):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_svmlight(path, **options)


@pytest.mark.parametrize(
    "text",
    [
        *(
            CLEAN,
            CLEAN.rstrip(),
            CLEAN.replace("\n", "\r\n"),
            CLEAN.replace("\n", "\r"),
        ),
        *(CLEAN.encode("utf-8-sig"), CLEAN.encode("utf-16"), CLEAN.replace(" ", "\t")),
        *(
            CLEAN.replace(" ", "   "),
            CLEAN.replace("\n", " \n\n "),
            CLEAN.replace(":", ": "),
        ),
        "# title: é\n" + CLEAN.replace("\n", " # 9:9\n"),
        "+1 qid:7 3:-2. 1:.5\n-1.0 qid:7\n2.000000 qid:8 2:+1E+3\n",
    ],
)
def test_spellings_read_alike(path, text):
    X, y = load(path, text)
    assert X.has_canonical_format
    assert_array_equal(X.toarray(), [[0.5, 0, -2], [0, 0, 0], [0, 1000, 0]])
    assert_array_equal(y, [1, -1, 2])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 0:1", "zero_based=True"),
        ("1 2:1 1:1 2:3", "index 2 is repeated"),
        ("1 2:1,5", "decimal comma"),
        ("1,5 2:1", "decimal comma"),
        ("1 2:nan", "not finite"),
        ("1 2:1e999", "finite number"),
        ("inf 2:1", "not finite"),
        ("1,0.5,3", "CSV"),
        ("a;b;c", "CSV"),
        ("cat 1:1", "'cat'"),
        ("2:1", "no label"),
        ("1 -2:1", "whole index"),
        ("1 2", "index:value"),
        ("1 2:", "after the colon"),
        ("1 2: 3:4", "after the colon"),
        ("1 99999999999999999999:1", "whole index"),
        ("1 qid:x", "qid"),
        ("1 2:1\0", "not text"),
        ("solver_type L2R_LR", "model file"),
    ],
)
def test_a_bad_line_is_named_with_its_cause(path, line, cause):
    with pytest.raises(
        ValueError, match=f"data.txt: Wrong input format at line 3: .*{cause}"
    ):
        load(path, f"1 1:1\r\n\r\n{line}\r\n1 1:1\r\n")


def test_width_and_base_are_never_guessed(path):
    assert load(path, "1 2:1")[0].toarray().tolist() == [[0, 1]]
    assert load(path, "1 2:1", zero_based=True)[0].toarray().tolist() == [[0, 0, 1]]
    assert load(path, "1 2:1", n_features=5)[0].shape == (1, 5)
    with pytest.raises(ValueError, match="line 2: index 6 is beyond n_features=5"):
        load(path, "1 2:1\n1 6:1", n_features=5)
    with pytest.raises(ValueError, match="no samples"):
        load(path, "# nothing\n")


def test_an_index_beyond_32_bits(path):
    X, _ = load(path, "1 2:1 5000000000:2")
    assert (X.shape, X.indices.tolist(), X.data.tolist()) == (
        (1, 5000000000),
        [1, 4999999999],
        [1, 2],
    )
    dump_svmlight(X, [1], path)
    assert path.read_text() == "1 2:1 5000000000:2\n"


def test_decimals_round_exactly_as_python_does(path):
    rng = np.random.default_rng(0)
    doubles = rng.integers(0, 0x7FF0 << 48, 20000).view(float).tolist()
    words = [f"{x:.{digits}g}" for x in doubles[:5000] for digits in (15, 17, 19, 25)]
    words += [f"{x:.18e}" for x in rng.normal(size=20000)]
    words += [
        f"{2**53 + k}{end}"
        for k in range(8)
        for end in ("", ".001", "0e-1", ".0000001")
    ]
    words += [
        "5e-324",
        "1e-400",
        "0e999",
        "0." + "0" * 2000 + "1e2001",
        "18446744073709551616",
        "1e23",
    ]
    _, y = load(path, "\n".join(words))
    assert_array_equal(y, [float(word) for word in words])


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=9),
    st.booleans(),
)
def test_a_dump_reads_back_exactly(path, values, zero_based):
    X = np.diag(values)
    dump_svmlight(X, values, path, zero_based=zero_based)
    for reader in (load_svmlight, load_svmlight_file):
        Z, y = reader(path, n_features=len(X), zero_based=zero_based)
        assert_array_equal(Z.toarray(), X)
        assert_array_equal(y, values)


@given(
    st.lists(
        st.sampled_from([*"019:,.-e# \t\n\r\0", "qid:", " 1:1", "\xff"]), max_size=25
    )
)
def test_any_text_is_read_or_refused_by_name(path, pieces):
    try:
        X, y = load(path, "".join(pieces).encode("latin-1"), multilabel=True)
    except ValueError as error:
        assert str(error).startswith(str(path))
    else:
        X.check_format()
        assert len(y) == X.shape[0]


def test_label_lists_and_queries_round_trip(path):
    X, labels = np.array([[1.0, 0], [0, 2], [0, 0]]), [(0, 2), (), ()]
    for y in (labels, sp.csr_array([[1, 0, 1], [0, 0, 0], [0, 0, 0]])):
        dump_svmlight(X, y, path)
        Z, found = load_svmlight(path, multilabel=True)
        assert (Z.toarray().tolist(), found) == (X.tolist(), labels)
    dump_svmlight(X, [1, 2, 3], path, query_id=[4, 4, 9])
    assert load_svmlight(path, query_id=True)[2].tolist() == [4, 4, 9]


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz"])
def test_compression_follows_the_suffix(small, tmp_path, suffix):
    path = tmp_path / f"data{suffix}"
    dump_svmlight(small.X, small.t, path)
    assert b"1:" not in path.read_bytes()[:30]
    assert_array_equal(load_svmlight(path)[0].toarray(), small.X)
    with pytest.raises(ValueError, match="incomplete or damaged"):
        load(path, path.read_bytes()[:-20])
    with pytest.raises(ValueError, match="must end in .gz"):
        load(tmp_path / "data", gzip.compress(CLEAN.encode()))


def test_real_files_equal_scikit_learn(public_data):
    path = public_data / "heart_scale"
    (X, y), (Z, z) = load_svmlight(path), load_svmlight_file(path)
    assert (X != Z).nnz == 0
    assert_array_equal(y, z)
    X, y, queries = load_svmlight(public_data / "mq2008_sample.xz", query_id=True)
    assert (X.shape, len(set(queries)), np.bincount(y.astype(int)).tolist()) == (
        (1000, 46),
        69,
        [788, 149, 63],
    )


def test_equal_data_gives_equal_gzip_files(tmp_path):
    for name in ("a.gz", "b.gz"):
        dump_svmlight([[1.0]], [1], tmp_path / name)
    assert (tmp_path / "a.gz").read_bytes() == (tmp_path / "b.gz").read_bytes()

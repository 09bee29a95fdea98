"""Files as editors and other programs save them, and files with random damage."""

import io as streams
import re
import warnings
import zipfile

import numpy as np
import pytest
from support import blobs, run_python

import ksparse
from ksparse import io
from ksparse.cli import main
from ksparse.io.ranges import read_ranges

CLEAN = "1 1:0.5 3:-2\n-1\n2 2:0.001 10:4\n"
HABITS = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    **{
        name: CLEAN.encode(name)
        for name in (
            "utf-8-sig",
            "utf-16",
            "utf-16-le",
            "utf-16-be",
            "utf-32",
            "utf-32-be",
        )
    },
    "tabs": CLEAN.replace(" ", "\t").encode(),
    "spaces": CLEAN.replace(" ", "   ")
    .replace("\n", " \n ")
    .replace(":", ": ")
    .encode(),
    "comments": ("# é\n\n" + CLEAN.replace("\n", " # a:b\n\n#\n")).encode(),
    "latin-1": ("# é\n" + CLEAN).encode("latin-1"),
    "queries": re.sub(r"(?m)^(\S+)", r"\1 qid:3", CLEAN).encode(),
    "labels": b"+1 1:.5 3:-2.\n-1.0\n2.000000 2:1E-3 10:+4\n",
    "unsorted, open": b"1 3:-2 1:0.5\n-1\n2 10:4 2:0.001",
}


@pytest.mark.parametrize("habit", HABITS)
def test_a_data_file_reads_as_a_clean_one(habit, tmp_path):
    (tmp_path / "data").write_bytes(HABITS[habit])
    X, y = io.load_svmlight(tmp_path / "data")
    assert (X.shape, X.indices.tolist(), X.data.tolist(), y.tolist()) == (
        (3, 10),
        [0, 2, 1, 9],
        [0.5, -2, 0.001, 4],
        [1, -1, 2],
    )
    assert ksparse.compat.svmutil.svm_read_problem(tmp_path / "data") == (
        [1, -1, 2],
        [{1: 0.5, 3: -2}, {}, {2: 0.001, 10: 4}],
    )


def test_a_model_from_an_old_java_version_loads(tmp_path):
    (tmp_path / "model").write_bytes(
        b"svm_type c_svc\r\nkernel_type polynomial\r\ndegree 2.0\r\n"
        b"gamma 5.0E-1\r\ncoef0 1.0\r\nnr_class 2\r\n"
        b"total_sv 2\r\nrho -2.5E-1\r\nlabel 0 1\r\n"
        b"nr_sv 1 1\r\nSV\r\n1.0 1:1.0 \r\n-1.0 2:1.0E0 \r\n"
    )
    assert io.load_libsvm(tmp_path / "model").decision_function([[2, 0]]).tolist() == [
        -(4 - 1 + 0.25)
    ]


WORDS = [
    *b"0 -1 1e999 nan 99999999999 2147483647 : , # \n \r \0 SV qid: { } [ ] null true".split(
        b" "
    ),
    b" ",
    b"9" * 400,
]


def damaged(data, rng):
    """A few random edits, half of them at the start, where the headers are."""
    data = bytearray(data)
    for _ in range(rng.integers(1, 4)):
        at = rng.integers(
            1 + (len(data) if rng.random() < 0.5 else min(len(data), 200))
        )
        tokens = [m.span() for m in re.finditer(rb"[\w.-]+", data)] or [(0, 0)]
        start, stop = (
            tokens[rng.integers(len(tokens))]
            if rng.random() < 0.5
            else (at, at + rng.choice([0, 1, 9, 10**6]))
        )
        data[start:stop] = [
            WORDS[rng.integers(len(WORDS))],
            rng.bytes(1),
            b"",
            data[at : at + 20],
        ][rng.integers(4)]
    return bytes(data)


def outcomes(read, path, make, n=400):
    """Anything but a result or a ValueError that names the file fails the test."""
    rng, refused = np.random.default_rng(0), 0
    for _ in range(n):
        path.write_bytes(make(rng))
        try:
            read(path)
        except ValueError as error:
            assert str(path) in str(error)
            refused += 1
    return refused / n


def use(model, X):
    """A file may be valid and describe a useless model, which must still fail cleanly."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            model.predict(X)
        except ValueError:
            return


X, y, t = blobs(12, 3, 3)


def test_damaged_data_and_range_files(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    io.dump_svmlight(X.round(2), y, "data", query_id=y)
    main(["scale", "-y", "0", "1", "-s", "range", "data"])
    for name, read in {"data": io.load_svmlight, "range": read_ranges}.items():
        whole = (tmp_path / name).read_bytes()
        assert (
            0.3
            < outcomes(
                read, tmp_path / "file", lambda rng, whole=whole: damaged(whole, rng)
            )
            < 1
        )


@pytest.mark.parametrize(
    "model",
    [ksparse.SVC(kernel="poly", probability=True), ksparse.SVR(kernel="precomputed")],
)
def test_damaged_libsvm_models(model, tmp_path):
    data = X @ X.T if model.kernel == "precomputed" else X
    io.save_libsvm(model.fit(data, y), path := tmp_path / "model")
    whole = path.read_bytes()
    assert (
        0.5
        < outcomes(
            lambda path: use(io.load_libsvm(path), data),
            path,
            lambda rng: damaged(whole, rng),
        )
        < 1
    )


def test_damaged_archives_also_with_right_checksums(tmp_path):
    io.save(ksparse.SVC().fit(X, y), path := tmp_path / "model")
    whole = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}

    def repacked(rng):
        victim, out = rng.choice([*members, *["model.json"] * 5]), streams.BytesIO()
        with zipfile.ZipFile(out, "w") as archive:
            for name, content in members.items():
                archive.writestr(
                    name, damaged(content, rng) if name == victim else content
                )
        return out.getvalue()

    assert outcomes(io.load, path, lambda rng: damaged(whole, rng)) > 0.8
    assert outcomes(io.load, path, repacked) > 0.5


def test_a_python_without_bz2_and_lzma(tmp_path):
    code = """
    import sys
    sys.modules.update(dict.fromkeys(["_bz2", "_lzma"]))
    for name in "bz2", "lzma":
        sys.modules.pop(name, None)
    from ksparse import io
    io.dump_svmlight([[1.0]], [1], "a.gz")
    assert io.load_svmlight("a.gz")[0].shape == (1, 1)
    try:
        io.dump_svmlight([[1.0]], [1], "a.xz")
    except ValueError as error:
        print(error)
    """
    assert "a.xz: this Python was built without lzma" in run_python(code, cwd=tmp_path)

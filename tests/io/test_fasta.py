import bz2
import gzip
import lzma

import pytest

from ksparse.io import load_fasta

CLEAN = ">one é > first\nACGTN\n>2\nMK-L*\n"
READ = ["ACGTN", "MK-L*"], ["one é > first", "2"]


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.rstrip().encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace(">2", "\ufeff>2").encode(
            "utf-8-sig"
        ),  # Two files joined end to end.
        "; a comment\n\n> one é > first \nac\nG t\t\n\n;more\nn\n>2\nmk-\nl*\n\n".encode(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(data, tmp_path):
    (path := tmp_path / "a.fa").write_bytes(data)
    assert load_fasta(path) == READ


@pytest.mark.parametrize(
    ("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)]
)
def test_compressed_files(suffix, module, tmp_path):
    data = module.compress(CLEAN[:-9].encode()) + module.compress(CLEAN[-9:].encode())
    (path := tmp_path / f"a.fa.{suffix}").write_bytes(data)
    assert load_fasta(str(path)) == READ
    path.write_bytes(data[:-9])
    with pytest.raises(ValueError, match="incomplete or damaged"):
        load_fasta(path)


def test_case_can_be_kept(tmp_path):
    (path := tmp_path / "a.fa").write_text(">a\nacGT\n>a\nA\n")
    assert load_fasta(path, keep_case=True) == (["acGT", "A"], ["a", "a"])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\n; nothing\n", "there are no sequences"),
        (b"\nACGT\n>a\nA", "line 2: expected a header"),
        (b"@read\nACGT\n+\nIIII", "line 1: .* FASTQ"),
        (b">a\r\nA\r\n>b\r\n\r\n>c\r\nA", "line 3: this header has no sequence"),
        (b">a\nA\n>b", "line 3: this header has no sequence"),
        (b">a\nAC\nGT>b\nA", "line 3: '>' is not a letter"),
        (b">a\n1 acgt", "line 2: '1' is not a letter"),
        (b">a\nA\n>caf\xe9\nA", "line 3: it is not UTF-8"),
        (gzip.compress(b">a\nA"), "line 1: .* end its name with .gz"),
    ],
)
def test_a_malformed_file_is_refused_with_its_line(data, message, tmp_path):
    (path := tmp_path / "a.fa").write_bytes(data)
    with pytest.raises(ValueError, match=f"a.fa: {message}"):
        load_fasta(path)

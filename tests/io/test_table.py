"""`load_table` on files as people save them."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from pandas.testing import assert_frame_equal

from ksparse.io import load_table

CLEAN = """town,area,sold,price
Köln,1203.25,2024-01-15,7
"Ely, East",,2024-02-03,8
Ayr,-7.5,2023-12-30,9
"""
EXPECTED = pd.DataFrame(
    {
        "town": ["Köln", "Ely, East", "Ayr"],
        "area": [1203.25, np.nan, -7.5],
        "sold": np.array(["2024-01-15", "2024-02-03", "2023-12-30"], "M8[us]"),
        "price": [7, 8, 9],
    }
)


@pytest.fixture
def load(tmp_path):
    def read(text, *target, name="table.csv", **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return load_table(tmp_path / name, *target, **options)

    return read


def with_dates(*dates):
    return EXPECTED.assign(sold=dates).to_csv(index=False)


SAME = {
    "clean": CLEAN,
    "semicolons": EXPECTED.to_csv(sep=";", decimal=",", index=False),
    "tabs": EXPECTED.to_csv(sep="\t", index=False),
    "index": EXPECTED.to_csv(),
    "quoted": EXPECTED.to_csv(index=False, quoting=1),
    "mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "Sales, 2024\n\n" + CLEAN,
    "padded title": "Sales,,,\n,,,\n" + CLEAN + ",,,\n\n",
    "full title": "Sales,by,Ann,\n" + CLEAN,
    "comment": "# a, b, c, d\n" + CLEAN,
    "joined": CLEAN.replace("Ayr", "\ntown,area,sold,price\nAyr"),
    "spaces": CLEAN.replace("\n", " ,\n").replace(",2", ", 2"),
    "decomposed": CLEAN.replace("ö", "o\u0308").replace(" East", "\xa0East"),
    "grouped": CLEAN.replace("1203.25", '"$1,203.25"').replace("-7.5", "(7.5)"),
    "continental": CLEAN.replace("1203.25", '"1.203,25 €"').replace(
        "-7.5", '"\u22127,5"'
    ),
    "percent": CLEAN.replace("1203.25", "120 325%").replace("-7.5", "7.5-"),
    **{word: CLEAN.replace(",,", f",{word},") for word in ("NA", "?", "-", "#DIV/0!")},
    "day first": with_dates("15/01/2024", "3/2/2024", "30/12/2023"),
    "month first": with_dates("1/15/24", "2/3/24", "12/30/23"),
    "month names": with_dates("15 Jan 2024", "February 3, 2024", "30-Dec-23"),
    "zones": with_dates(
        "2024-01-15T01:00+01:00", "2024-02-03 00:00:00", "2023-12-30T00:00Z"
    ),
}


@pytest.mark.parametrize("form", SAME)
def test_a_file_as_people_save_it_reads_like_a_clean_one(form, load):
    assert_frame_equal(load(SAME[form]), EXPECTED)


@pytest.mark.parametrize(
    "footer", ["Total,1195.75,,24\n", "Source: the land registry\n"]
)
def test_a_footer_is_left_out_with_a_warning(footer, load):
    with pytest.warns(UserWarning, match="row 5, .* is taken for a total or a note"):
        assert_frame_equal(load(CLEAN + footer), EXPECTED)


def test_the_target_and_the_options(load):
    X, y = load(
        gzip.compress(CLEAN.encode("cp1252")),
        " PRICE",
        name="t.csv.gz",
        encoding="cp1252",
    )
    assert_frame_equal(X.assign(price=y), EXPECTED)
    assert (
        load("a;b\n1.234;x\n", decimal=",").a[0]
        == load('a,b\n"1,234",0.5\n').a[0]
        == 1234
    )
    assert load("a;b\n1.234;0,5\n").a[0] == 1234
    assert load("a\n01/02/2024\n", day_first=True).a[0] == load("a\n01.02.2024\n").a[0]
    assert load("a,b\n02139,1\n", text_columns=["B"]).iloc[0].tolist() == ["02139", "1"]
    assert load("a\nnone\nsome\nNA\n").a.isna().tolist() == [False, False, True]


NUMBERS = "a,b\n" + "1,2\n" * 120


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b\n\n", "no rows"),
        ("1,2\n3,4\n", "Add a header"),
        ("a,a\n1,2\n", "two columns are named 'a'"),
        ("a,b\n1,2\n1,2\n1,2,5\n", "row 4: it has more cells"),
        (NUMBERS + "1,2,5\n", "line 122"),
        (NUMBERS + "1,2kg\n", "row 122: '2kg' in 'b' stands among numbers"),
        ('a,b\n1,"open\n2,3\n', "EOF inside string"),
        ('a,b\n"1,234",x\n', "'1,234' in 'a' could have a decimal mark"),
        ("a;b\n1.234;x\n", "decimal"),
        ("a,b\n01/02/2024,1\n", "day or the month first"),
        ("a,b\n2024-02-31,1\n", "not a date that exists"),
        (CLEAN.encode("cp1252"), "line 2: this is not UTF-8"),
        (b"PK\3\4abc", "Save a spreadsheet as CSV"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(text, message, load):
    with pytest.raises(ValueError, match=message):
        load(text)


def test_a_missing_target_gets_a_hint(load):
    with pytest.raises(ValueError, match="did you mean 'price'"):
        load(CLEAN, "prise")


@given(
    st.lists(st.floats(allow_infinity=False), min_size=1, max_size=8),
    st.sampled_from([",.", ";,", "\t.", "\t,"]),
)
def test_numbers_come_back_exactly(tmp_path_factory, values, marks):
    frame = pd.DataFrame({"x": [0.5, *values], "y": 'a "b";\tc'})
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    frame.to_csv(path, sep=marks[0], decimal=marks[1], index=False)
    assert_frame_equal(load_table(path), frame.assign(y='a "b"; c'), check_exact=True)

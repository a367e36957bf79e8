"""A table as people save it reads as the clean one does, or is refused with the cause."""

import csv
import gzip
import io
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcusia_spark import InputError
from mcusia_spark.io import specs

CLEAN = "user_id,item_id,rating\n007,#1,4.5\n7,#1,0\n7,b,3\n"
ROWS = [("007", "#1", 4.5), ("7", "#1", 0), ("7", "b", 3)]
SPELLINGS = {
    "clean": CLEAN,
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "colons, no header": CLEAN.replace(",", "::").partition("\n")[2],
    "spaces": CLEAN.replace(",", " "),
    "old Mac": CLEAN.replace("\n", "\r"),
    "BOM, no header": "\ufeff" + CLEAN.partition("\n")[2],
    "padded cells": CLEAN.replace(",", " , "),
    "trailing delimiters": "user_id,item_id,rating\n007,#1,4.5,\n7,#1,0,\n7,b,3\n",
    "titles and blanks": "Ratings export,,\nsep=,\n\n" + CLEAN + ",,\n  \n\n",
    "other names and order": ",Stars, Movie ID ,note,User_ID\n0,4.5,#1,,007\n1,0,#1,x,7\n2,3,b,y,7",
    "reviews": 'user,item,rating,text\r\n007,#1,4.5,"so\r\n, ""ok"""\r\n7,#1,0,C:\\\r\n7,b,3,',
    "JSON Lines": pd.DataFrame(ROWS, columns=["user", "item", "rating"]).to_json(
        orient="records", lines=True
    ),
}


@pytest.mark.core
@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings_of_ratings(read, write, name):
    assert read(write(SPELLINGS[name])) == ROWS


def test_gzip_folders_and_globs(read, write, tmp_path):
    write(gzip.compress(b"user_id,item_id,rating\n007,#1,4.5\n7,#1,0\n"), "parts/a.csv.gz")
    write("user_id,item_id,rating\n7,b,3\n", "parts/b.csv")
    assert read(tmp_path / "parts") == read(tmp_path / "parts" / "*.csv*") == ROWS
    write("item_id,user_id,rating\nc,7,3\n", "parts/c.csv")
    with pytest.raises(InputError, match="same columns"):
        read(tmp_path / "parts", {"bad_rows": "skip"})


@pytest.mark.core
def test_typed_sources(read, spark, tmp_path):
    table = pd.DataFrame(ROWS, columns=["user_id", "item_id", "rating"])
    frame = spark.createDataFrame(table.values.tolist(), list(table))
    frame.write.orc(str(tmp_path / "orc"))
    table.to_parquet(tmp_path / "no-suffix")
    frame.createOrReplaceTempView("rated")
    url, driver = "jdbc:derby:memory:test;create=true", "org.apache.derby.jdbc.EmbeddedDriver"
    spark.sparkContext._jvm.System.setProperty("derby.stream.error.file", str(tmp_path / "log"))
    frame.coalesce(1).write.jdbc(url, "rated", properties={"driver": driver})
    indexed = table.astype({"item_id": "category"}).set_index("user_id")
    for source in (frame, indexed, tmp_path / "orc", tmp_path / "no-suffix", "table:rated"):
        assert read(source) == ROWS
    assert read(url, {"ratings.options": {"dbtable": "rated", "driver": driver}}) == ROWS


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "utf-16"])
def test_other_encodings_need_the_setting(read, write, encoding):
    name = "é€" if encoding != "latin-1" else "é"
    file = write(f"user_id\titem_id\trating\r\n{name}\ta\t1\r\nb\tc\t2\r\n".encode(encoding))
    assert read(file, {"encoding": encoding}) == [("b", "c", 2), (name, "a", 1)]
    with pytest.raises(InputError, match=r"table.csv is not utf-8.*input\.encoding"):
        read(file)


def test_a_bad_byte_far_below_the_head_is_never_replaced(read, write):
    file = write(CLEAN.encode() + b"u,a,1\n" * 2000 + b"\xe9,a,1\n")
    with pytest.raises(InputError, match=r"input\.encoding"):
        read(file, {"bad_rows": "skip"})


@pytest.mark.parametrize(
    ("cells", "stated"),
    [
        (["1616630400", "1616630400000", "2021-03-25", "2021-03-25T01:00:00+01:00"], None),
        (["25/03/2021"], None),
        (["3/25/21 12:00 AM"], None),
        (["25 Mar 2021"], None),
        (["20210325"], None),
        (["44280"], "spreadsheet"),
        (['"Thu, 25 Mar 2021 01:00:00 +0100"'], None),
        (["2021 084"], "%Y %j"),
    ],
)
def test_times(read, write, cells, stated):
    file = write("user,item,rating,time\n" + "".join(f"u,a,1,{cell}\n" for cell in cells))
    assert read(file, {"time_format": stated}) == [("u", "a", 1, 1616630400)] * len(cells)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "is empty"),
        ("user_id,item_id,rating\n", "no rows of data"),
        ("user_id,item_id,rating\nu,a,\n", "no rows with a rating"),
        (CLEAN + "u,a,NaN\nu,b,Infinity\nu,c,five\n", "(?s)3 rows with a rating that.*u,c,five"),
        (CLEAN + 'u,a,"1,234"\n', "1 row with a rating that"),
        (CLEAN + ",a,1\n", "1 row with an empty id"),
        (CLEAN + "u,a\nu,a,4,5\n", "(?s)2 rows with the wrong number of cells.*u,a,4,5"),
        (CLEAN + "u" * 1001 + ",a,1\n", "over 1,000 characters"),
        ('user,item,rating,note\nu,a,1,"so so\nv,b,2,fine\n', "quotation left open"),
        ("user,item,points\nu,a,3\n", "'points' might be one"),
        ("user,item,verdict\nu,a,dislike\n", "'verdict' might be one"),
        ("who,what,rating\nu,a,3\n", "(?s)'who', 'what', 'rating'.*input.ratings.columns.user_id"),
        ("user_id,movie_id,product_id,rating\nu,a,b,3\n", "could each be item_id"),
        ("1,2,881250949\n1,3,881250950\n", r"input\.ratings\.names"),
        ("user,item,rating,date\nu,a,1,03/04/2021\n", r"ambiguous. Set input\.time_format"),
        ("user,item,rating,date\nu,a,1,5\nu,b,1,soon\n", "1 row with a time"),
        (b"PK\x03\x04 workbook", "workbook"),
        (b"PAR1 cut short", "table.csv"),
    ],
)
def test_refusals_name_the_cause(read, write, content, said):
    with pytest.raises(InputError, match=said):
        read(write(content))


def test_brackets_in_a_name_are_no_pattern(read, write):
    assert read(write(CLEAN, "export [1].csv")) == ROWS


def test_json_in_another_encoding(read, write):
    file = write('{"user": "é", "item": "a"}\n'.encode("latin-1"))
    assert read(file, {"encoding": "latin-1"}) == [("é", "a")]


def test_parquet_with_the_times_of_pandas(read, tmp_path):
    table = pd.DataFrame({"user": ["u"], "item": ["a"], "time": pd.to_datetime(["2021-03-25"])})
    table.to_parquet(tmp_path / "table.parquet")
    assert read(tmp_path / "table.parquet") == [("u", "a", 1616630400)]


def test_a_missing_path(read, tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read(tmp_path / "absent.csv")


def test_settings_settle_what_is_ambiguous(read, write):
    file = write("who,what,points\nu,a,3\n")
    columns = {"user_id": "who", "item_id": "what"}
    assert read(file, {"ratings.columns": columns | {"rating": "Points"}}) == [("u", "a", 3)]
    assert read(file, {"ratings.columns": columns, "implicit": True}) == [("u", "a")]


@pytest.mark.parametrize("content", ["7\n007\n", "customer\n7\n007\n", "name;id\nAB;7\nCD;007\n"])
def test_a_list_of_ids(read, write, content):
    assert read(write(content), spec=specs.FOR_USERS) == [("007",), ("7",)]


IDS = st.text("0179aZé#,;|\"'\\=-", min_size=1, max_size=5)


@settings(max_examples=20)
@given(
    rows=st.lists(st.tuples(IDS, IDS, st.sampled_from([-1, 0, 2.5, 10])), min_size=1, max_size=6),
    delimiter=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    start=st.sampled_from(["", "\ufeff", "An export\n\n"]),
)
def test_any_table_reads_back(read, write, rows, delimiter, ending, quoting, start):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending, quoting=quoting)
    writer.writerows([("UserID", "Item ID", "rating"), *rows])
    assert read(write(start + text.getvalue())) == sorted(rows)


@settings(max_examples=25)
@given(
    start=st.sampled_from([b"", CLEAN.encode(), b'{"user":1,"item":2}\n', b"PAR1"]),
    rest=st.binary(max_size=30) | st.text('a1,;"\n\r{:', max_size=30).map(str.encode),
)
def test_any_bytes_give_rows_or_a_refusal(read, write, start, rest):
    with suppress(InputError):
        assert all(row[0] not in (None, "") for row in read(write(start + rest)))

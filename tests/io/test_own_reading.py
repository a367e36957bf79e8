"""What tasks or the driver read from a local disk is what Spark reads from anywhere."""

import gzip
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mcusia_spark import InputError
from mcusia_spark.io.formats import lines, local_text
from mcusia_spark.io.listing import Files

pytestmark = pytest.mark.core

DAY = pd.Timestamp("2024-03-15")
SECONDS = 1_710_460_800.0


@pytest.fixture(params=["small", "large", "through Spark"])
def on_disk(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(lines, "_BYTES_FOR_THE_DRIVER", 0)
    if request.param == "through Spark":
        monkeypatch.setattr(Files, "on_disk", [])
    return request.param != "through Spark"


@pytest.mark.parametrize(
    ("ids", "times", "options"),
    [
        (pa.array([7, None], pa.uint32()), pa.array([DAY] * 2, pa.timestamp("ms", "UTC")), {}),
        (pa.array(["7", None]).dictionary_encode(), pa.array([DAY.date()] * 2), {}),
        (pa.array([7.0, None]), pa.array([DAY] * 2, pa.timestamp("ns")), {}),
        (pa.array(["7", None], pa.large_string()), pa.array([DAY] * 2), {"flavor": "spark"}),
    ],
)
def test_parquet_types(opened, tmp_path, on_disk, ids, times, options):
    columns = {"item_id": [1, 2], "user_id": ids, "timestamp": times, "quantity": [3, 4]}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet", row_group_size=1, **options)
    table, rows = opened(tmp_path / "a.parquet")
    assert bool(table.opened.scan) == on_disk
    found = rows.sort_by("item_id").to_pydict()
    assert [user and str(user) for user in found["user_id"]] == ["7", None]
    assert (found["timestamp"], found["quantity"]) == ([SECONDS] * 2, [3, 4])


@pytest.mark.parametrize(
    "text",
    [
        "user_id,item_id,rating\r\n7,1,4.5\r\n\r\n08,2,-1\r\n",
        "\ufeffrating\tnote\titem_id\tuser_id\n4.5\t0\t1\t7\n-1\t0\t2\t08",
        "user_id::item_id::rating\n7::1::4.5\n08::2::-1\n",
    ],
)
def test_lines_of_numbers(opened, write, on_disk, monkeypatch, text):
    monkeypatch.setattr(local_text, "_BYTES_AT_ONCE", 7)
    table, rows = opened(write(text))
    assert bool(table.opened.scan) == on_disk
    expected = {"user_id": ["7", "08"], "item_id": ["1", "2"], "rating": [4.5, -1]}
    assert rows.sort_by("item_id").to_pydict() == expected


@pytest.mark.parametrize("second", ["3,4,5\nsee above", "3,4,5,6", "3\n4,5,1"])
def test_a_stray_line_among_numbers_is_not_taken_for_a_header(read, write, second):
    write("user_id,item_id,rating\n" + "1,2,3\n" * 1_000, "days/a.csv")
    with pytest.raises(InputError, match="wrong number of cells"):
        read(write(second, "days/b.csv").parent)


def test_a_damaged_page_is_named(read, tmp_path):
    path = tmp_path / "a.parquet"
    rows = pa.table({"user_id": np.arange(5_000), "item_id": np.arange(5_000)})
    pq.write_table(rows, path, compression="none", write_page_checksum=True)
    content = bytearray(path.read_bytes())
    content[1_000] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"a\.parquet is damaged"):
        read(path)


@pytest.mark.parametrize("bytes_for_the_driver", [0, 10**9])
def test_a_gzip_file_that_is_cut_short_is_named(read, write, monkeypatch, bytes_for_the_driver):
    monkeypatch.setattr(lines, "_BYTES_FOR_THE_DRIVER", bytes_for_the_driver)
    text = "user_id,item_id\n" + "".join(f"{user},1\n" for user in range(200_000))
    with pytest.raises(InputError, match=r"a\.csv\.gz is damaged or cut short"):
        read(write(gzip.compress(text.encode())[:-100], "a.csv.gz"))


def test_lines_are_counted_alike(opened, write, on_disk, monkeypatch):
    monkeypatch.setattr(local_text, "_BYTES_AT_ONCE", 7)
    write(b"\xef\xbb\xbfuser_id,item_id\r\n1,2\r\n\r\nNULL,3\r\n", "days/a.csv")
    folder = write(gzip.compress(b"\nUser_ID,Item_ID\n4,5\n  \n6,7"), "days/b.csv.gz").parent
    table, rows = opened(folder)
    assert sorted(rows["item_id"].to_pylist()) == ["2", "3", "5", "7"]
    account = table.account()
    assert (account["used"], account["guests"], account["blank"]) == (3, 1, 3)


def test_the_file_with_other_columns_is_named(read, write, on_disk):
    write("user_id,item_id\n" + "1,2\n" * 1_000, "days/a.csv")
    folder = write("item_id,user_id\n3,4\n", "days/b c.csv").parent
    with pytest.raises(InputError, match=r"b c\.csv does not start with"):
        read(folder)


@pytest.mark.parametrize("seed", range(4))
def test_splits_hold_each_line_once(tmp_path, seed):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        content = b"".join(rng.choice([b"a", b"bc", b"\xe9", b"\n", b"\r", b"\r\n"], 20))
        written = b"\xef\xbb\xbf" * (seed % 2) + content
        (tmp_path / "a.txt").write_bytes(written)
        size = int(rng.integers(4, 12))
        starts = range(0, len(written), size)
        splits = [local_text.Split(str(tmp_path / "a.txt"), start, size) for start in starts]
        found = [line for split in splits for some in split.lines() for line in some.to_pylist()]
        assert found == content.splitlines()


FIRST_LINE = '{"user_id":7,"item_id":"a","timestamp":"2024-03-15","quantity":1.5}\n'


def test_flat_json(opened, write, on_disk):
    other = '{"quantity":2,"timestamp":"2024-03-16", "item_id":"\\u00e9\\"{","user_id":null}'
    write("\ufeff" + FIRST_LINE + "\r\n" + other + "\r\n", "days/a.json")
    write("\n", "days/b.json")
    table, rows = opened(write(gzip.compress(FIRST_LINE.encode()), "days/c.json.gz").parent)
    assert bool(table.opened.scan) == on_disk
    assert rows.sort_by("item_id").to_pydict() == {
        "user_id": [7, 7, None],
        "item_id": ["a", "a", 'é"{'],
        "timestamp": [SECONDS, SECONDS, SECONDS + 86_400],
        "quantity": [1.5, 1.5, 2],
    }


def test_flat_json_in_named_folders(read, write):
    write('{"user_id":7,"item_id":1}', "log/shop=a/part.json")
    log = write('{"user_id":8,"item_id":2}', "log/shop=b/part.json").parent.parent
    assert read(log) == [(7, 1), (8, 2)]
    only_b = {"ratings.where": "shop = 'b'"}
    assert read(log, only_b) == [(8, 2)]
    write('{"user_id":9,"item_id":3}', "log/stray.json")
    with pytest.raises(InputError, match=r"stray\.json has no column 'shop'"):
        read(log, only_b)


@pytest.mark.parametrize(
    ("late", "user"),
    [
        ('{"user_id":"007","item_id":1}', "007"),
        ('{"user_id":18446744073709551615,"item_id":1}', "18446744073709551615"),
        ('{"user_id":8,"item_id":1,"basket_id":"b"}', "8"),
        ('[{"user_id":8,"item_id":1}]', "8"),
    ],
)
@pytest.mark.parametrize("lines_before", [1, 1_000])
def test_json_that_stops_being_flat(read, write, late, user, lines_before):
    rows = read(write('{"user_id":7,"item_id":1}\n' * lines_before + late, "a.json"))
    assert Counter(str(row[0]) for row in rows) == {"7": lines_before, user: 1}


@pytest.mark.parametrize(
    ("late", "problem"),
    [
        ('{"user_id":8,"item_id":1}{"user_id":9,"item_id":1}', "b.json has several JSON values"),
        ('{"user_id":8}', "b.json.* has no column 'item_id'"),
        ('{"user_id":8,"item_id":1}\n{"user_id":9,"ite', "JSON"),
        (b'{"user_id":8,"item_id":"caf\xe9"}', "encoding"),
    ],
)
def test_a_late_fault_in_flat_json_is_refused(read, write, late, problem):
    item = '"a"' if isinstance(late, bytes) else 1
    write(f'{{"user_id":7,"item_id":{item}}}\n' * 1_000, "days/a.json")
    with pytest.raises(InputError, match=problem):
        read(write(late, "days/b.json").parent)

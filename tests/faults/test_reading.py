"""Every file and row of a source is read as its author meant it, or the command says why not."""

import json
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mcusia_spark

HEADER = "user_id,item_id,rating\n"
POPULAR = {"model.name": "popular"}


def rated(user, **more):
    return pd.DataFrame({"user_id": [user], "item_id": ["a"]} | {k: [v] for k, v in more.items()})


@pytest.fixture
def folder(tmp_path):
    """Write files under one folder: text, or a pandas DataFrame as Parquet."""

    def written(files, root="input"):
        for name, content in files.items():
            path = tmp_path / root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content) if isinstance(content, str) else content.to_parquet(path)
        return tmp_path / root

    return written


@pytest.fixture
def check(mcusia):
    def checked(ratings, *options, status=0):
        result = mcusia("check", "--ratings", ratings, *options, status=status)
        return result.err + json.dumps(result.out) if status else result.out

    return checked


@pytest.fixture
def setting(spark):
    before = {}

    def change(key, value):
        before[key] = spark.conf.get(key)
        spark.conf.set(key, value)

    yield change
    for key, value in before.items():
        spark.conf.set(key, value)


def listed_users(ratings):
    lists = mcusia_spark.fit(ratings, config=POPULAR).recommend(1, allow_rated=True)
    return sorted(row.user_id for row in lists.collect())


@pytest.mark.core
@pytest.mark.parametrize(
    "files",
    [
        {"a.csv": HEADER + "u,a,1\n", "2024/b.csv": "User ID,Item ID,Stars\nv,a,2\n"},
        {"a.parquet": rated("u", rating=1), "dt=1/b.parquet": rated("v", rating=2)},
        {"2026/01/p.csv": HEADER + "u,a,1\nv,a,2\n"},
        {"dt=1/a.csv": HEADER + "u,a,1\n", "dt=2/a.csv": HEADER + "v,a,2\n"},
        {"rating=1/a.csv": "user,item\nu,a\n", "rating=2/a.csv": "user,item\nv,a\n"},
        {"a.parquet": rated(1, rating=1), "b.parquet": rated(2.0, rating=2.0)},
        {"10:30.csv": HEADER + "u,a,1\nv,a,2\n"},
        {"a.json": '[{"user":1,"item":1,"rating":1}]\n[{"user":2,"item":1,"rating":2}]\n'},
        {
            "a.json": '{"user":1,"item":1,"rating":1}\n',
            "b/c.json": '{"user":2,"item":1,"rating":2}',
            "d.json": "",
        },
    ],
    ids=lambda files: " ".join(files),
)
def test_all_files_are_read(check, folder, files):
    data = check(folder(files))["data"]
    assert (data["ratings"], data["users"], data["mean_rating"]) == (2, 2, 1.5)


@pytest.mark.core
@pytest.mark.parametrize("users", [["007", "7"], [7, 8], ["a/b +c"]])
def test_folder_names_keep_their_spelling(spark, folder, users):
    part = pd.DataFrame({"item_id": ["a"], "rating": [1]})
    names = [str(user).replace("/", "%2F") for user in users]
    parts = folder({f"user_id={name}/p.parquet": part for name in names})
    assert listed_users(parts) == users


@pytest.mark.core
@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"a.parquet": rated("u"), "b.parquet": rated("v", rating=2)}, "a.parquet"),
        ({"a.parquet": rated("u", rating=1), "b.parquet": rated("v", stars=2)}, "b.parquet"),
        ({"a.parquet": rated("u", rating=1), "b.parquet": ""}, "b.parquet"),
        ({"a.csv": HEADER + "u,a,1\nv,a,1\n", "b.csv": "movie,customer,stars\na,w,2\n"}, "b.csv"),
        ({"a.csv": HEADER + "u,a,1\n", "_b.csv": HEADER + "v,a,2\n"}, "_b.csv"),
        ({"a.csv": HEADER + "u,a,1\n", "b.parquet": rated("v", rating=2)}, "b.parquet"),
        ({"a.json": '{"user":1,"item":1}{"user":2,"item":1}\n'}, "a.json"),
        ({"a.json": '{"user":1,"item":1}\n[{"user":2,"item":1}] [{"user":3,"item":1}]'}, "a.json"),
        ({"a.json": '[\n{"user":1,"item":1}\n]\n[\n{"user":2,"item":1}\n]\n'}, "a.json"),
    ],
)
def test_a_file_that_would_be_misread_is_named(check, folder, files, named):
    assert named in check(folder(files), status=2)


@pytest.mark.parametrize(
    ("marker", "inside", "named"),
    [
        ("_delta_log/00000000000000000001.json", "", "Delta"),
        ("_delta_log/00000000000000000001.json", "data/*.parquet", "Delta"),
        ("metadata/v1.metadata.json", "data", "Iceberg"),
        (".hoodie/hoodie.properties", "", "Hudi"),
    ],
)
def test_a_table_format_is_not_read_as_plain_files(check, folder, marker, inside, named):
    parts = {"data/0-ab.parquet": rated("deleted"), "data/1-cd.parquet": rated("u")}
    assert named in check(folder(parts | {marker: "{}"}) / inside, status=2)


@pytest.mark.core
def test_markers_are_missing_ids(check, write):
    numbers = "".join(f"{user}.0,a,1\n" for user in range(1100))
    marked = "NULL,a,1\nnan,a,1\nNone,a,1\n\\N,a,1\n1,(not set),1\n"
    assert "5 rows with an empty id" in check(write(HEADER + numbers + marked), status=2)
    named = write(HEADER + numbers + "ann,a,1\nnull,a,1\nNA,a,1\n", "named.csv")
    assert check(named)["data"]["users"] == 1103


def test_a_line_of_totals_does_not_make_null_a_user(check, write):
    rows = "".join(f"{user},a,1\n" for user in range(20))
    found = check(write(f"{HEADER}{rows}NULL,a,1\nTotal,,21\n"), "--set", "input.bad_rows=skip")
    assert found["data"]["users"] == 20


def test_a_decimal_id_of_zero(spark, setting, tmp_path):
    setting("spark.sql.ansi.enabled", "false")
    users = pa.array([Decimal(0), Decimal(10)], pa.decimal128(38, 10))
    pq.write_table(pa.table({"user_id": users, "item_id": ["a", "b"]}), tmp_path / "t.parquet")
    assert listed_users(tmp_path / "t.parquet") == [0, 10]


@pytest.mark.parametrize("day", ["20240315", 20240315, 20240315000000, 45366])
def test_dates_written_as_numbers(check, folder, day):
    data = check(folder({"a.parquet": rated("u", date=day)}))["data"]
    assert data["first_time"].startswith("2024-03-15T00:00:00")


@pytest.mark.core
def test_times_without_a_zone_are_utc(check, folder, setting):
    setting("spark.sql.session.timeZone", "America/New_York")
    noon = rated("u", time=pd.Timestamp("2024-03-15 12:00")).astype({"time": "datetime64[us]"})
    day = rated("u", time=pd.Timestamp("2024-03-15").date())
    assert "T12:00:00" in check(folder({"a.parquet": noon}, "noon"))["data"]["first_time"]
    assert "15T00:00:00" in check(folder({"a.parquet": day}, "day"))["data"]["first_time"]


def test_a_time_column_of_words_is_ignored(mcusia, write):
    result = mcusia("check", "--ratings", write("user,item,rating,Time\nu,a,1,Weekday\n"))
    assert result.out["inputs"]["ratings"]["ignored"] == ["Time"]
    assert "'Time' holds no dates" in result.err


@pytest.mark.parametrize(
    ("content", "roles"),
    [
        ("user_id,item_id,rating,\nu,a,1,\nv,a,2\n", 3),
        ("user_id,item_id,rating,\nu,a,1,x\nv,a,2,y\n", 3),
        (
            "user_id:token\titem_id:token\trating:float\ttimestamp:float\nu\ta\t1\t5\nv\ta\t1\t5\n",
            4,
        ),
        ("userID,placeID,rating\nu,a,1\nv,a,2\n", 3),
        ("CustomerID,StockCode,InvoiceDate\nu,a,2011-01-01\nv,a,2011-01-01\n", 3),
        ("user,item,InvoiceNo,event_date\nu,a,536365,20240315\nv,a,536366,20240316\n", 4),
        ("user,item,ship_date,TicketNo,price\nu,a,20240315,1,2.5\nv,a,20240315,2,4\n", 2),
        ("user,item,__index_level_0__\nu,a,3\nv,a,5\n", 2),
    ],
)
def test_usual_headers(check, write, content, roles):
    account = check(write(content))["inputs"]["ratings"]
    assert (account["used"], len(account["columns"])) == (2, roles)


@pytest.mark.parametrize(
    "items",
    [
        "item_id:token\tgenre:token_seq\na\tSport Cycling Pumps\nb\tPumps Sport\n",
        "item_id,category\na,Sport > Cycling > Pumps\nb,Sport\n",
        '{"item_id": "a", "tags": {"main": "Sport", "more": ["Cycling"], "pumps": true}}\n',
        """item_id,tags\na,"{'main': 'Sport', 'more': ['Cycling', 'Pumps']}"\n""",
    ],
)
def test_attributes_are_split_into_their_values(check, write, items):
    summary = check(write(HEADER + "u,a,1\n"), "--items", write(items, "items.txt"))
    assert summary["data"]["item_attributes"] == 3
    assert sorted(summary["inputs"]["items"]["sample_attributes"]) == ["cycling", "pumps", "sport"]


def test_an_items_table_without_attributes_is_mentioned(mcusia, write):
    items = write("item_id,colour\na,red\n", "items.csv")
    result = mcusia("check", "--ratings", write(HEADER + "u,a,1\n"), "--items", items)
    assert "no item attributes" in result.err


@pytest.mark.parametrize("name", ["items.parquet", "items.csv", "items.jsonl"])
def test_a_replacement_character_that_the_source_spells_is_text(check, write, tmp_path, name):
    items = pd.DataFrame({"item_id": ["a"], "title": ["Caf\ufffd"]})
    if name.endswith("jsonl"):
        items.to_json(tmp_path / name, orient="records", lines=True, force_ascii=False)
    else:
        (items.to_csv if name.endswith("csv") else items.to_parquet)(tmp_path / name)
    summary = check(write(HEADER + "u,a,1\n"), "--items", tmp_path / name)
    assert summary["inputs"]["items"]["used"] == 1


@pytest.mark.parametrize("people", [4, 40])
def test_personal_columns_are_no_attributes(check, write, people):
    rows = [
        f"{n},{'FM'[n % 2]},{['Ann', 'Bo'][n % 2]},{5550100 + 7 * n},{123456789 + 977 * n},"
        f"{n % 2} High St,{n % 2}@example.org,{n % 2}\n"
        for n in range(people)
    ]
    users = write(
        "user_id,gender,name,phone,ssn,address,contact,has_phone\n" + "".join(rows), "u.csv"
    )
    account = check(write(HEADER + "1,a,1\n"), "--users", users)["inputs"]["users"]
    assert sorted(account["left_out"]) == ["address", "contact", "name", "phone", "ssn"]


def test_a_bad_row_of_users_is_shown_without_personal_cells(check, write):
    users = write("user_id,ssn,age\n1,1,30\n,078-05-1120,40\n3,219-09-9999,50,x\n", "users.csv")
    said = check(write(HEADER + "1,a,1\n"), "--users", users, status=2)
    assert "2 rows cannot be used" in said
    assert "078-05" not in said and "219-09" not in said


@pytest.mark.parametrize(
    "options",
    [
        ["--ratings", "nofs://key:hush/hush2@bucket/ratings.csv"],
        ["--ratings", "jdbc:nodb://db/shop?user=me&password=hush&hush2"],
        ["--ratings", "jdbc:nodb://db;passwd={hush;hush2}"],
        ["--ratings", "jdbc:nodb:thin:me/hush hush2@db"],
        ["--ratings", "a.csv", "--set", "input.ratings.options.password:hush"],
        ["--ratings", "a.csv", "--set", "input.ratings.password hush=2"],
        ["--ratings", "jdbc:derby:memory:none", "--set", "input.ratings.options.fetchsize=hush"],
    ],
)
def test_secrets_reach_no_message(mcusia, options):
    result = mcusia("check", *options, "--set", "input.ratings.options.dbtable=t", status=2)
    assert result.err.strip() and "hush" not in result.err + json.dumps(result.out)

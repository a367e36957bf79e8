import pytest

from mcusia_spark.config.loading import parse_override
from mcusia_spark.engine.failures import without_secrets


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("/data/me@work/a.csv", "/data/me@work/a.csv"),
        ("s3://bucket/me@work/dt=1/*.csv", "s3://bucket/me@work/dt=1/*.csv"),
        ("s3://key:ab/c+d@ef@bucket/a.csv", "s3://bucket/a.csv"),
        ("s3://key:12/cd@bucket/a.csv", "s3://bucket/a.csv"),
        ("s3://key:ab?cd@bucket/a.csv", "s3://"),
        ("https://host:8443/a.csv?sig=ab", "https://host:8443/a.csv"),
        ("abfss://logs@shop.example/a", "abfss://logs@shop.example/a"),
        ("jdbc:postgresql://me:ab@db:5432/shop?password=ab&cd", "jdbc:postgresql://db:5432/shop"),
        ("jdbc:postgresql://db/shop?password=ab@cd", "jdbc:postgresql://"),
        ("jdbc:sqlserver://db:1433;passwd={a; b}", "jdbc:sqlserver://db:1433"),
        ("jdbc:teradata://db/PASSWORD=ab,USER=me", "jdbc:teradata://db"),
        ("jdbc:oracle:thin:me/ab cd@db", "jdbc:oracle"),
        ("cannot copy s3://a/b to s3://c/d: full", "cannot copy s3://a/b to s3://c/d: full"),
        ("no driver for jdbc:x://db?pw=a b\nnext line", "no driver for jdbc:x://db\nnext line"),
    ],
)
def test_only_the_safe_parts_of_a_url_are_kept(text, kept):
    assert without_secrets(text) == kept


def test_a_password_that_looks_like_a_number_stays_as_typed():
    key = "input.ratings.options.password"
    assert parse_override(f"{key}=1_000") == {key: "1_000"}

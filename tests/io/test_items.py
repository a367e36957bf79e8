import pandas as pd
import pytest

from mcusia_spark import InputError

GENRES = {"1": {"comedy", "drama"}, "2": {"comedy"}, "3": set(), "4": set()}


@pytest.mark.parametrize(
    "content",
    [
        "movieId,genres\n1,Comedy|Drama\n2, comedy\n3,(no genres listed)\n4,\n",
        "id\tgenre\n1\tComedy, Drama\n2\tComedy\n3\t\n4\t\n",
        "item,genre\n1,Comedy\n1,Drama\n2,Comedy\n2,COMEDY\n3,\n4,\n",
        "item,year,Comedy,Drama\n1,1999,1,1\n2,2000,1,0\n3,2001,0,0\n4,2002,0,\n",
        "item,tags\n1,\"['Comedy', 'Drama']\"\n2,['Comedy']\n3,[]\n4,\n",
    ],
)
def test_every_way_to_write_genres(read_items, write, content):
    assert {item: held for item, (_, held) in read_items(write(content)).items()} == GENRES


def test_arrays_are_not_split_again(read_items):
    items = pd.DataFrame({"item_id": [1, 2], "genres": [["Rock, Pop"], None]})
    assert read_items(items) == {"1": (None, {"rock, pop"}), "2": (None, set())}


@pytest.mark.core
@pytest.mark.parametrize(
    ("content", "title"),
    [
        ('item_id,title,genres\n1,"Fox, The ""Red"" (1999)",Drama\n', 'Fox, The "Red" (1999)'),
        ('item_id,title,genres\n1,"Fox\nand Hound",Drama\n', "Fox\nand Hound"),
        ('1::"Fox": Part 2::Drama\n', '"Fox": Part 2'),
    ],
)
def test_titles_are_whole(read_items, write, content, title):
    assert read_items(write(content)) == {"1": (title, {"drama"})}


def test_several_attribute_columns_stay_apart(read_items, write):
    file = write("sku,genre,brand,tags,price\na,Acme,Acme,red|tall,3\n")
    assert read_items(file)["a"][1] == {"acme", "brand: acme", "tags: red", "tags: tall"}


def test_an_open_quotation_does_not_swallow_items(read_items, write):
    with pytest.raises(InputError, match="quotation left open"):
        read_items(write('item_id,title,genres\n1,A film,"Drama\n2,Another,Comedy\n'))


def test_too_many_attributes(read_items):
    with pytest.raises(InputError, match="1,001 attributes"):
        read_items(pd.DataFrame({"item_id": [1], "tags": ["|".join(map(str, range(1001)))]}))


def test_the_most_frequent_title_wins_and_ties_go_to_the_least(read_items, write):
    file = write("item,title\n1,Mug\n1,damaged\n1,Mug\n1,A mug\n2,b\n2,a\n2,\n2,\n3,\n")
    assert [title for title, _ in read_items(file).values()] == ["Mug", "a", None]

"""The kinds of table that can be read, and the usual names of their columns."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mcusia_spark.columns import GENRES, ITEM, RANK, RATING, SCORE, TIME, TITLE, USER


@dataclass(frozen=True)
class TableSpec:
    name: str
    """Also the name of its section in the `input` settings."""
    ids: tuple[str, ...]
    optional: tuple[str, ...] = ()
    may_be_empty: bool = False

    @property
    def roles(self) -> tuple[str, ...]:
        return self.ids + self.optional


RATINGS = TableSpec("ratings", (USER, ITEM), (RATING, TIME))
TEST = TableSpec("test", (USER, ITEM), (RATING, TIME))
ITEMS = TableSpec("items", (ITEM,), (TITLE, GENRES))
USERS = TableSpec("users", (USER,))
PAIRS = TableSpec("pairs", (USER, ITEM))
FOR_USERS = TableSpec("for_users", (USER,))
ONLY_ITEMS = TableSpec("only_items", (ITEM,))
EXCLUDE_ITEMS = TableSpec("exclude_items", (ITEM,), may_be_empty=True)
EXCLUDE_PAIRS = TableSpec("exclude_pairs", (USER, ITEM), may_be_empty=True)
LISTS = TableSpec("lists", (USER, ITEM), (RANK, SCORE))

_PERSON = "(user|customer|member|visitor|reviewer|account|client|person|viewer|reader|subscriber)"
_THING = "(item|movie|product|book|anime|film|song|track|article|video|game|content|business|show)"
_ID = "(ids?|key|no|number|code|idx)"

# For each role, its usual names from the surest to the least sure.
_NAMES = {
    USER: ("userid", f"{_PERSON}s?{_ID}|id{_PERSON}|uid", f"{_PERSON}s?"),
    ITEM: ("itemid", f"{_THING}s?{_ID}|id{_THING}|iid|titleid", f"{_THING}s?|sku|asin|isbn"),
    RATING: (
        "rating",
        f"ratings|(user|star|{_THING})rating|rating(value|score|stars)",
        "(review|user)?score|stars?|overall|feedback|grade|rate|preference",
    ),
    TIME: (
        "timestamp",
        ".*timestamp.*|unix.*time|epoch|ts|datetime|rated(at|on)",
        "(rating|review|event|order|purchase)?(time|date)|(created|updated|reviewed)(at|on)|when",
    ),
    TITLE: ("title", f"{_THING}(title|name)", "name"),
    GENRES: ("genres", f"{_THING}?genres?"),
    RANK: ("rank", "position"),
    SCORE: ("score", "prediction|rating|relevance"),
}
USUAL_ATTRIBUTES = re.compile(
    f"{_THING}?((main|sub)?categor(y|ies)|tags?|brands?|keywords?|labels?|attributes?|topics?)"
)


def plain(name: str) -> str:
    """A column name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name.strip()


def candidates(
    kind: TableSpec, names: Sequence[str], stated: Mapping[str, str]
) -> dict[str, list[int]]:
    """For each role, the columns with the best claim to it."""
    taken = {plain(name) for name in stated.values()}
    found = {}
    for role in kind.roles:
        if role in stated:
            exact = [at for at, name in enumerate(names) if name == stated[role]]
            alike = [at for at, name in enumerate(names) if plain(name) == plain(stated[role])]
            found[role] = (exact or alike) if stated[role] else []
            continue
        patterns = _NAMES[role] + (("ids?",) if kind.ids == (role,) else ())
        free = [(at, plain(name)) for at, name in enumerate(names) if plain(name) not in taken]
        claims = ([at for at, name in free if re.fullmatch(usual, name)] for usual in patterns)
        found[role] = next(filter(None, claims), [])
    return found

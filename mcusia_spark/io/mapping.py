"""Decide which column of an opened source plays which part."""

import re
from dataclasses import dataclass

from pyspark.sql.types import ArrayType, BinaryType, MapType, StructType

from mcusia_spark.columns import GENRES, RANK, RATING, SCORE
from mcusia_spark.config import TableSettings
from mcusia_spark.errors import InputError
from mcusia_spark.io import specs
from mcusia_spark.io.dialect import is_number
from mcusia_spark.io.sources import Opened
from mcusia_spark.io.specs import TableSpec, plain

YES = ("1", "1.0", "true", "yes", "y", "x")
NO = ("0", "0.0", "false", "no", "n", "")
_VERDICTS = re.compile(r"(dis)?liked?|(thumbs.?)?(up|down)|good|bad|true|false|yes|no|[*★☆]+")


@dataclass(frozen=True)
class ColumnMapping:
    roles: dict[str, int]
    attributes: list[int]


def map_columns(
    opened: Opened, kind: TableSpec, settings: TableSettings, implicit: bool, label: str
) -> ColumnMapping:
    names, section = opened.names, f"input.{kind.name}"
    stated = dict[str, str](settings.columns.items())
    if implicit and RATING in kind.roles:
        stated[RATING] = ""

    def refusal(problem: str, remedy: str) -> InputError:
        found = ", ".join(repr(name[:40]) for name in names[:30])
        return InputError(f"{label}: {problem}. Columns found: {found}.\n{remedy}")

    roles = {}
    for role, claims in specs.candidates(kind, names, stated).items():
        remedy = f'Name it with {section}.columns.{role} = "..."'
        if len(claims) > 1:
            rivals = " and ".join(repr(names[at]) for at in claims)
            raise refusal(f"{rivals} could each be {role}", remedy)
        if claims:
            roles[role] = claims[0]
        elif kind.ids == (role,) and len(names) == 1 and role not in stated:
            roles[role] = 0
        elif role in kind.ids or stated.get(role):
            order = ", ".join(f'"{name}"' for name in kind.roles)
            unnamed = f", or if there is no header name all columns: {section}.names = [{order}]"
            raise refusal(f"no column is {stated.get(role) or role}", remedy + unnamed)
    for role, at in roles.items():
        nested = isinstance(
            given := opened.type_of(at), ArrayType | MapType | StructType | BinaryType
        )
        if nested and role != GENRES:
            raise refusal(
                f"{names[at]!r} holds {given.simpleString()}", f"A {role} is one plain value"
            )
    if len(set(roles.values())) < len(roles):
        raise refusal("one column is given two parts", f"See {section}.columns")

    spare = [at for at, name in enumerate(names) if at not in roles.values()]
    if RATING in kind.roles and RATING not in roles and RATING not in stated:
        for at in spare:
            if _might_be_rating(names[at], cells_of(opened, at)):
                raise refusal(
                    f"no column has a rating's usual name, but {names[at]!r} might be one",
                    f'Set {section}.columns.rating = "{names[at]}", or input.implicit = true '
                    "if every row is a like",
                )
    if kind is specs.LISTS and not roles.keys() & {RANK, SCORE}:
        raise refusal("nothing orders the lists", "Add a column named rank or score")
    if kind not in (specs.ITEMS, specs.USERS):
        return ColumnMapping(roles, [])

    by_name = {plain(name): at for at, name in enumerate(names)}
    for name in (settings.attributes or []) + settings.categorical:
        if plain(name) not in by_name:
            raise refusal(f"no column is {name}", f"See {section}.attributes and .categorical")
    spare = [at for at in spare if names[at].strip() and not names[at].startswith("Unnamed: ")]
    genres = [roles.pop(GENRES)] if GENRES in roles else []
    if settings.attributes is not None:
        chosen = [by_name[plain(name)] for name in settings.attributes]
        chosen += genres if GENRES in stated else []
    elif kind is specs.USERS:
        chosen = spare
    else:
        chosen = genres + [at for at in spare if specs.USUAL_ATTRIBUTES.fullmatch(plain(names[at]))]
        chosen = chosen or [at for at in spare if _are_flags(cells_of(opened, at))]
    attributes = sorted(set(chosen), key=lambda at: plain(names[at]))
    if len({plain(names[at]) for at in attributes}) < len(attributes):
        raise refusal("two attribute columns have the same name", "Rename one of them")
    return ColumnMapping(roles, attributes)


def cells_of(opened: Opened, at: int) -> list[str]:
    """The filled cells of one column in the first rows."""
    return [row[at] for row in opened.head() if len(row) > at and row[at]]


def _might_be_rating(name: str, cells: list[str]) -> bool:
    if re.search(r"(^|[\W_])(?i:id|index)$|[a-z]I[dD]$|^$|^Unnamed: ", name.strip()):
        return False
    graded = [cell for cell in cells if (cell[0].isdigit() and len(cell) < 8) or is_number(cell)]
    verdicts = [cell for cell in cells if _VERDICTS.fullmatch(cell.casefold())]
    return not cells or 2 * max(len(graded), len(verdicts)) > len(cells)


def _are_flags(cells: list[str]) -> bool:
    return bool(cells) and all(cell.casefold() in YES + NO for cell in cells)

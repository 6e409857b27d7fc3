"""Mapping the columns of a table, or the keys of a record, to roles such as `text` and `label`."""

import re
from collections.abc import Iterable
from functools import lru_cache

from .example import InputError

_ENTITY_NAMES = {
    "head": "head e1 entity1 ent1 subject subj h arg1 headentity subjectentity",
    "tail": "tail e2 entity2 ent2 object obj t arg2 tailentity objectentity",
}
_ENTITY_SUFFIXES = {
    "": ["", "text", "name", "mention"],
    "_start": ["start", "offset", "begin", "startoffset", "startchar"],
    "_end": ["end", "endoffset", "endchar"],
    "_type": ["type"],
}
DEFAULT_COLUMN_NAMES = {
    "id": ["id", "sentenceid", "uid"],
    "text": ["text", "sentence", "sent", "taggedsentence", "taggedtext"],
    "tokens": ["tokens", "token"],
    "label": ["label", "relation", "relationtype", "relationlabel", "retype", "rel", "class", "labels"],
    "bag": ["bag", "bagid"],
    **{
        entity + role_suffix: [name + suffix for suffix in suffixes for name in names.split()]
        for entity, names in _ENTITY_NAMES.items()
        for role_suffix, suffixes in _ENTITY_SUFFIXES.items()
    },
}
# Used only if no column has a default name.
_FALLBACK_NAMES = {"id": ["guid"], "label": ["relations", "predicate"]}

# Pairs of a role and the column that the user named for it.
ColumnNames = tuple[tuple[str, str], ...]


@lru_cache(maxsize=256)
def find_columns(keys: tuple[str, ...], column_names: ColumnNames = ()) -> dict[str, list[str]]:
    """Return the candidate keys of each role. Letter case, spaces and punctuation in a name are ignored."""
    reserved = {_normalize_name(name) for _, name in column_names}
    available = tuple(key for key in keys if _normalize_name(key) not in reserved)
    columns = {
        role: _match_keys(available, names) or _match_keys(available, _FALLBACK_NAMES.get(role, []))
        for role, names in DEFAULT_COLUMN_NAMES.items()
    }
    for role, name in column_names:
        columns[role] = [name] if name in keys else _match_keys(keys, [_normalize_name(name)])
        # A file to predict on has no label column.
        if not columns[role] and role != "label":
            raise InputError(f"--{role}_column names {name!r}, but the columns are: {', '.join(keys)}.")
    return {role: matches for role, matches in columns.items() if matches}


def is_header(cells: Iterable[str], column_names: ColumnNames = (), roles: Iterable[str] = ("text",)) -> bool:
    """Return whether `cells` name a column for each of `roles`."""
    cell_names = set(map(_normalize_name, cells))
    explicit_names = {role: [_normalize_name(name)] for role, name in column_names}
    return all(not cell_names.isdisjoint(explicit_names.get(role, DEFAULT_COLUMN_NAMES[role])) for role in roles)


def _match_keys(keys: tuple[str, ...], names: list[str]) -> list[str]:
    return [key for name in names for key in keys if _normalize_name(key) == name]


@lru_cache(maxsize=1024)
def _normalize_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()

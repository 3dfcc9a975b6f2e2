"""Which of a table's columns is which."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from ..errors import InputError, MissingColumnError
from .cells import fold
from .source import listing

Columns = Mapping[str, str | None]

# Compared after `column_key`, so `Dialogue_ID`, `dialogue id` and `dialogueId` are one name.
ALIASES = {
    "dialogue": "dialogueid dialog dialogid diaid conversation conversationid convid chatid",
    "turn": "turnid turnindex turnnumber utteranceid utteranceidx utteranceindex uttid",
    "speaker": "speakerid speakername speakers character participant role author sender",
    "text": "utterance utterancetext sentence transcript transcription message content",
    "label": "emotion emotionlabel labels",
    "split": "partition subset",
    "audio": "audiopath audiofile wav wavpath wavfile",
    "video": "videopath videofile clip clippath",
    "visual": "",
    "start": "starttime begin",
    "end": "endtime stop",
}
# The names in exports, which count only where a table has none of the above. The earlier wins.
LOOSE_ALIASES = {
    "dialogue": "ticketid ticket callid caseid threadid sessionid",
    "turn": "uttidx turnidx",
    "speaker": "speakerlabel sendername authorname username authortype sendertype authorrole "
    "senderrole from user senderid authorid userid fromid",
    "text": "body messagetext messagebody messagecontent textcontent plainbody",
    "split": "datasplit",
    "start": "startms",
    "end": "endms",
    "time": "timestamp timestampms dateunixtime ts createdat createdutc createtime createdtime "
    "createddatetime createddate datecreated sentat senttime datesent messagetime datetime "
    "created time",
    "date": "date",
}
_LISTABLE = ("dialogue", "label")
ROLES = list(ALIASES | LOOSE_ALIASES)
_USUAL = {alias: role for role, aliases in ALIASES.items() for alias in [role, *aliases.split()]}
_LOOSE = {alias: role for role, aliases in LOOSE_ALIASES.items() for alias in aliases.split()}


def column_key(name: object) -> str:
    return _key(str(name)[:200])


@lru_cache(4096)
def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", fold(name))


def as_columns(given: Mapping[str, str | Sequence[str] | None] | None) -> dict[str, str | None]:
    """The user's mapping, with a key of several columns written as on the command line."""
    columns = dict(given or {})
    if unknown := columns.keys() - set(ROLES):
        raise InputError(f"columns: cannot map {listing(unknown)}; map any of {listing(ROLES, 20)}")
    return {
        role: ",".join(name) if isinstance(name, list | tuple) else str(name or "")
        for role, name in columns.items()
    }


def is_usual(name: object) -> bool:
    return column_key(name) in _USUAL


def role_of(name: object, columns: Columns) -> str:
    """What a column or a JSON key of this name holds, or `""`. `a` holds what `a.b` does."""
    key = column_key(name)
    for role, wanted in columns.items():
        parts = [wanted, *wanted.split(",")] if wanted else []
        if key and any(key in (column_key(p), column_key(p.partition(".")[0])) for p in parts):
            return role
    return _USUAL.get(key) or _LOOSE.get(key, "")


def header_score(cells: Iterable, columns: Columns) -> float:
    """How many known column names a row holds. A loose one, which a title may hold, is a half."""
    keys = {column_key(cell): cell for cell in cells if role_of(cell, columns)}
    return sum(0.5 if key in _LOOSE else 1 for key in keys)


def match_columns(names: Iterable, columns: Columns, where: str) -> dict[str, str]:
    """Map our names to the table's: the user's mapping first, then our own name, then an alias.

    A role that has several columns is left to `key_columns`.
    """
    names = list(names)
    if repeated := [name for name, count in Counter(names).items() if count > 1 and name != ""]:
        raise InputError(f"{where}: two columns are named {repeated[0]!r}; rename one")
    taken = {column_key(name) for name in columns.values() if name}
    free = {name: key for name in names if (key := column_key(name)) not in taken}
    matched = {}
    for role in ROLES:
        if role not in columns:
            found = _aliases(role, free)
        elif (wanted := columns[role]) and not (role in _LISTABLE and _is_list(wanted, names)):
            found = _named(wanted, role, names, where)
        else:
            continue
        if len(found) > 1:
            raise InputError(
                f"{where}: the {role} could be any of the columns {listing(found)}; "
                f"choose one in `columns`, as in --column {role}={found[0]!r}"
            )
        if found:
            matched[role] = found[0]
    if "text" not in {*matched, *columns} and matched.get("speaker") == "from" and "value" in free:
        matched["text"] = "value"  # ShareGPT's, and anywhere else a number
    return matched


def key_columns(names: Iterable, columns: Columns, where: str, role: str = "dialogue") -> list[str]:
    """The columns that together name a dialogue or hold the labels, if the user gave several."""
    names, wanted = list(names), columns.get(role) or ""
    parts = wanted.split(",") if _is_list(wanted, names) else []
    return [_named(part, role, names, where)[0] for part in parts]


def _is_list(wanted: str, names: list) -> bool:
    return "," in wanted and wanted not in names


def _aliases(role: str, keys: Mapping[str, str]) -> list[str]:
    own = [name for name, key in keys.items() if key == role and role in ALIASES]
    usual = [name for name, key in keys.items() if _USUAL.get(key) == role]
    loose = [n for a in LOOSE_ALIASES.get(role, "").split() for n, k in keys.items() if k == a]
    # A name and its id tell the same speakers apart, but a ticket and a session differ.
    return own or usual or (loose if role == "dialogue" else loose[:1])


def _named(wanted: str, role: str, names: list, where: str) -> list[str]:
    found = [name for name in names if column_key(name) == column_key(wanted)]
    if not found:
        raise MissingColumnError(
            f"{where}: no column {wanted!r} for {role}; the columns are {listing(names, 30)}", role
        )
    return [wanted] if wanted in found else found

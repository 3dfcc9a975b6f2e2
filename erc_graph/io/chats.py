"""What chat services put in their exports besides the turns."""

import html
import logging
import re
import zipfile
from importlib.resources.abc import Traversable
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError
from .cells import map_distinct, to_id, to_text
from .columns import Columns, column_key, match_columns
from .limits import check_archive
from .reader import Reader, Request
from .records import read_records
from .source import Source
from .text import read_json

logger = logging.getLogger(__name__)

# Slack, Telegram (twice), Instagram and Messenger, and Discord, by keys that their messages have.
_SERVICES = (
    {"type", "ts", "text"},
    {"type", "dateunixtime", "text"},
    {"type", "date", "fromid", "text"},
    {"sendername", "timestampms", "content"},
    {"type", "timestamp", "author", "content", "ispinned"},
)
_NOTICES = re.compile(
    r"service|(channel|group)_\w+|(un)?pinned_item|bot_(add|remove)|tombstone|huddle_thread"
    r"|GuildMemberJoin|Channel\w+|Recipient\w+|ThreadCreated|Call"
)
_SLACK_LINK = re.compile(r"<([@#!]|(?=\w+:))([^<>|]*)(?:\|([^<>]*))?>")
_REPLY_LINKS = (("tweetid", "inresponsetotweetid"), ("id", "inreplytostatusid"))


def _messages(table: pd.DataFrame, where: Path, users: dict[str, str]) -> pd.DataFrame:
    """Those in which someone wrote something."""
    kinds = [
        map_distinct(table[key].astype(str), to_text) for key in ("type", "subtype") if key in table
    ]
    notices = np.any([kind.str.fullmatch(_NOTICES) for kind in kinds] or [False], axis=0)
    text = table["text" if "text" in table else "content"]
    skipped = notices | np.array([not to_text(cell) for cell in text])
    if skipped.any():
        logger.info("%s: skipped %d notices and messages without text", where, skipped.sum())
    table = table[~skipped]
    return _from_slack(table, users) if "ts" in table else table


def _from_slack(table: pd.DataFrame, users: dict[str, str]) -> pd.DataFrame:
    def unlinked(link: re.Match) -> str:
        mark, target, shown = link.groups()
        return mark.replace("!", "@") + (shown or users.get(target, target))

    authors = table.reindex(columns=["user", "username", "bot_id"]).astype(object).bfill(axis=1)
    return table.drop(columns="username", errors="ignore").assign(
        user=[users.get(user, user) for user in map(to_text, authors["user"])],
        text=[html.unescape(_SLACK_LINK.sub(unlinked, str(text))) for text in table["text"]],
    )


def _slack_users(root: Traversable) -> dict[str, str]:
    """Each id's name, where no one else has it."""
    listed = read_json(file) if (file := root / "users.json").is_file() else []
    names = pd.DataFrame(listed if isinstance(listed, list) else [])
    names = names.reindex(columns=["id", "real_name", "name"]).set_index("id").astype(object)
    return names.bfill(axis=1)["real_name"].dropna().drop_duplicates(keep=False).to_dict()


def read_slack(root: Traversable, where: Path) -> Source | None:
    """A workspace's export, in which each day of a channel is a dialogue."""
    if not ((root / "users.json").is_file() and (root / "channels.json").is_file()):
        return None
    days = {
        f"{channel.name}/{day.name}": day
        for channel in root.iterdir()
        if channel.is_dir()
        for day in channel.iterdir()
        if re.fullmatch(r"\d{4}-\d\d-\d\d\.json", day.name)
    }
    tables = [
        read_records(read_json(days[name]), where / name, {}).assign(dialogue=name[:-5])
        for name in sorted(days)
    ]
    if not (tables := [table for table in tables if {"ts", "text"} <= {*table}]):
        raise InputError(f"{where}: this Slack export holds no messages")
    return Source(_messages(pd.concat(tables), where, _slack_users(root)), files=[where])


def _threads(ids: pd.Series, parents: pd.Series) -> pd.Series:
    """For each post, the id of the one that began its thread, which the table may lack."""
    from scipy.sparse import coo_array, csgraph

    own, parent = (map_distinct(cells, to_id).to_numpy() for cells in (ids, parents))
    codes, names = pd.factorize(np.concatenate([own, np.where(parent == "", own, parent)]))
    child, mother = codes.reshape(2, -1)
    links = coo_array((np.ones(len(own)), (child, mother)), shape=(len(names),) * 2)
    count, thread = csgraph.connected_components(links, directed=False)
    root, is_root = np.empty(count, object), np.ones(len(names), bool)
    is_root[child[child != mother]] = False
    root[thread] = names
    root[thread[is_root]] = names[is_root]
    return pd.Series(root[thread[child]], ids.index)


def _has_dialogues(table: pd.DataFrame, columns: Columns, path: Path) -> bool:
    return "dialogue" in columns or "dialogue" in match_columns(table.columns, columns, str(path))


class ChatReader(Reader):
    suffixes = side_suffixes = (".zip",)

    def read_table(self, table: pd.DataFrame, path: Path, request: Request) -> Source | None:
        names = {column_key(name): name for name in table}
        for own, parent in _REPLY_LINKS:
            if {own, parent} <= names.keys() and not _has_dialogues(table, request.columns, path):
                threads = _threads(table[names[own]], table[names[parent]])
                return Source(table.assign(dialogue=threads))
        is_export = path.suffix.lower() == ".json" and {"text", "content"} & {*table}
        if not (is_export and any(keys <= names.keys() for keys in _SERVICES)):
            return None
        users = _slack_users(path.absolute().parent.parent) if "ts" in table else {}
        implied = {} if "channel" in table else {"dialogue": None}
        return Source(_messages(table, path, users), implied=dict(implied))

    def read_folder(self, folder: Path) -> Source | None:
        return read_slack(folder, folder)

    def read_file(self, path: Path, request: Request) -> Source | None:
        try:
            with zipfile.ZipFile(path) as archive:
                check_archive(archive, path)
                return read_slack(zipfile.Path(archive), path)
        except zipfile.BadZipFile as error:
            raise InputError(f"{path}: damaged ({error}); download it again") from None

"""Writes winning settings as TOML, and into config/bot.toml with its comments and layout kept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from bot.core.config import parse_config
from bot.core.files import read_text, write_atomically
from bot.core.names import canonical_symbol
from bot.core.user_code import FORECASTERS
from bot.core.workspace import Workspace
from bot.forecast.models.catalog import Catalog
from bot.research.tuning.search_space import LENGTH_KEYS


@dataclass(frozen=True)
class TunedSettings:
    """The keys to set for a model: for one symbol, or for all if `symbol` is None."""

    model: str
    symbol: str | None
    settings: dict[str, Any]

    @property
    def table_path(self) -> list[str]:
        if self.symbol:
            return ["models", self.model, "per_symbol", self.symbol]
        return ["models", self.model]


def inline_toml(settings: Mapping[str, Any]) -> str:
    """Settings on one line, such as `{window = 30, batch = 10}`."""
    table = tomlkit.inline_table()
    table.update(settings)
    return table.as_string()


def write_to_config(workspace: Workspace, winners: Sequence[TunedSettings]) -> None:
    """Edit the config file as it is now, which may not be as it was when the search began.

    A symbolic link, the file's permissions and its line endings are kept.
    """
    path = workspace.config_file.resolve()
    text = read_text(path)
    parse_config(text)  # a mistake made in the file meanwhile gets its usual message
    edited = with_settings(text.replace("\r\n", "\n"), winners)
    Catalog(parse_config(edited), workspace.root / FORECASTERS)  # never write what the service would refuse
    mode = path.stat().st_mode
    write_atomically(path, edited.replace("\n", "\r\n") if "\r\n" in text else edited)
    path.chmod(mode)


def with_settings(text: str, winners: Sequence[TunedSettings]) -> str:
    """The TOML document `text`, with each winner's settings in its model's table."""
    document = tomlkit.parse(text)
    new_tables = ""
    for winner in winners:
        table = _find_table(document, winner)
        if table is None:
            # A new table goes at the end of the text, where it cannot come between another table and its keys.
            new_tables += f"\n[{tomlkit.key(winner.table_path).as_string()}]\n{tomlkit.dumps(winner.settings)}"
        else:
            _update_table(table, winner.settings)
    edited = tomlkit.dumps(document)
    if not edited:
        return new_tables.lstrip()
    return edited.removesuffix("\n") + "\n" + new_tables


def _find_table(document: tomlkit.TOMLDocument, winner: TunedSettings) -> Any:
    """The table that the winner's settings belong in, or None if it has to be added under a header of its own.

    TOML lets no header add to an inline table, so a table that is missing from one is made in place.
    """
    table: Any = document
    path = winner.table_path
    for depth, key in enumerate(path, start=1):
        if winner.symbol and depth == len(path):  # the user may have spelt BRK.B as brk-b
            key = next((spelling for spelling in table if canonical_symbol(spelling) == winner.symbol), key)
        if key not in table and not isinstance(table, InlineTable):
            return None
        table = table.setdefault(key, tomlkit.inline_table())
    return table


def _update_table(table: Any, settings: Mapping[str, Any]) -> None:
    if any(key in settings for key in LENGTH_KEYS):  # a table may hold `epochs` or `steps`, but not both
        for key in LENGTH_KEYS:
            if key in table and key not in settings:
                del table[key]
    table.update(settings)

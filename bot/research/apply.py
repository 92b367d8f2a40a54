"""Winning settings as TOML, and written into the config with its comments kept."""

from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from bot.core.config import parse_config
from bot.core.errors import BadInput
from bot.core.files import read_text, write_atomically
from bot.core.names import canonical_symbol
from bot.core.workspace import Workspace
from bot.research.space import LENGTHS


@dataclass(frozen=True)
class Choice:
    model: str
    symbol: str | None
    settings: dict[str, Any]


def inline_toml(settings: Mapping[str, Any]) -> str:
    table = tomlkit.inline_table()
    table.update(settings)
    return table.as_string()


def with_choices(text: str, choices: Sequence[Choice]) -> str:
    document = tomlkit.parse(text)
    for choice in choices:
        table = _child(_child(document, "models"), choice.model)
        if choice.symbol:
            tables = _child(table, "per_symbol")
            table = _child(
                tables, next((key for key in tables if canonical_symbol(key) == choice.symbol), choice.symbol)
            )
        if not choice.settings.keys().isdisjoint(LENGTHS):  # a table may hold only one of the two
            for key in (table.keys() & set(LENGTHS)) - choice.settings.keys():
                del table[key]
        table.update(choice.settings)
    return tomlkit.dumps(document)


def _child(parent: MutableMapping[str, Any], key: str) -> Any:
    if key not in parent:
        parent[key] = tomlkit.inline_table() if isinstance(parent, InlineTable) else tomlkit.table(is_super_table=True)
    return parent[key]


def apply_choices(workspace: Workspace, choices: Sequence[Choice]) -> None:
    """Edits the file as it is now, which may not be as it was when the search began."""
    path = workspace.config_file.resolve()
    text = read_text(path)
    before = parse_config(text)
    edited = with_choices(text.replace("\r\n", "\n"), choices)
    if parse_config(edited).model_copy(update={"models": before.models}) != before:
        raise BadInput("The settings cannot be added to config/bot.toml as it is laid out. Paste them in by hand.")
    mode = path.stat().st_mode
    write_atomically(path, edited.replace("\n", "\r\n") if "\r\n" in text else edited)
    path.chmod(mode)

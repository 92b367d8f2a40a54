"""Winning settings as TOML, and written into the config with its comments kept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from bot.core.config import parse_config
from bot.core.files import read_text, write_atomically
from bot.core.names import canonical_symbol
from bot.core.workspace import Workspace
from bot.forecast.models.catalog import Catalog
from bot.research.tuning.space import LENGTHS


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
    document, added = tomlkit.parse(text), ""
    for choice in choices:
        path = ["models", choice.model, *(["per_symbol", choice.symbol] if choice.symbol else [])]
        table: Any = document
        for depth, key in enumerate(path):
            if depth == 3:
                key = next((spelt for spelt in table if canonical_symbol(spelt) == key), key)
            if key not in table and not isinstance(table, InlineTable):
                # At the end of the file, a new table cannot come between another table and its keys.
                added += f"\n[{tomlkit.key(path).as_string()}]\n{tomlkit.dumps(choice.settings)}"
                break
            table = table.setdefault(key, tomlkit.inline_table())
        else:
            if not choice.settings.keys().isdisjoint(LENGTHS):  # a table may hold only one of the two
                for key in (table.keys() & set(LENGTHS)) - choice.settings.keys():
                    del table[key]
            table.update(choice.settings)
    kept = tomlkit.dumps(document)
    return (kept.removesuffix("\n") + "\n" + added) if kept else added.lstrip()


def apply_choices(workspace: Workspace, choices: Sequence[Choice]) -> None:
    """Edits the file as it is now, which may not be as it was when the search began."""
    path = workspace.config_file.resolve()
    text = read_text(path)
    parse_config(text)
    edited = with_choices(text.replace("\r\n", "\n"), choices)
    Catalog(parse_config(edited), workspace.root / "forecasters")  # never write what the service would refuse
    mode = path.stat().st_mode
    write_atomically(path, edited.replace("\n", "\r\n") if "\r\n" in text else edited)
    path.chmod(mode)

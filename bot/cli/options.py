"""Options and argument types that several commands share."""

from datetime import date
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bot.core.errors import BadInput
from bot.core.names import canonical_symbol

if TYPE_CHECKING:
    from bot.core.workspace import Workspace

AsJson = Annotated[bool, typer.Option("--json", help="Print the table as JSON, and nothing else.")]
AsCsv = Annotated[bool, typer.Option("--csv", help="Print the table as CSV, and nothing else.")]
Cluster = Annotated[
    str | None, typer.Option("--cluster", metavar="ADDRESS", help="Train on this Dask scheduler's workers.")
]


def workspace_of(context: typer.Context) -> "Workspace":
    from bot.core.workspace import Workspace

    workspace = Workspace(context.obj.resolve())
    workspace.secrets()  # reading them is what lets `redact` find them
    return workspace


def parse_date(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise BadInput(f"{text!r} is not a date. Write it like 2024-01-31.") from None


def parse_symbol(text: str) -> str:
    try:
        return canonical_symbol(text)
    except ValueError as error:
        raise BadInput(str(error)) from None


def parse_symbols(text: str | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(parse_symbol(word) for word in (text or "").replace(",", " ").split()))


def date_option(flag: str, description: str) -> Any:
    return typer.Option(flag, parser=parse_date, metavar="DATE", help=description)

"""Options and argument types that several commands share."""

from datetime import date
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bot.core.errors import BadInput
from bot.core.names import canonical_symbol

if TYPE_CHECKING:
    from bot.core.workspace import Workspace


def workspace_of(context: typer.Context) -> "Workspace":
    """The workspace that `-C` names, by default the current folder."""
    from bot.core.workspace import Workspace

    workspace = Workspace(context.obj.resolve())
    workspace.secrets()  # read now, so that `redact` knows to hide them in anything that is printed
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
    """The distinct symbols in a list that is separated by commas or spaces."""
    words = (text or "").replace(",", " ").split()
    return tuple(dict.fromkeys(parse_symbol(word) for word in words))


def date_option(flag: str, description: str) -> Any:
    """An option that takes a date such as 2024-01-31."""
    return typer.Option(flag, parser=parse_date, metavar="DATE", help=description)


AsJson = Annotated[bool, typer.Option("--json", help="Print the table as JSON, and nothing else.")]
AsCsv = Annotated[bool, typer.Option("--csv", help="Print the table as CSV, and nothing else.")]
Cluster = Annotated[
    str | None, typer.Option("--cluster", metavar="ADDRESS", help="Train on this Dask scheduler's workers.")
]

# For the commands that train models.
ModelNames = Annotated[
    list[str] | None,
    typer.Option("--model", metavar="MODEL", help="May be repeated. Default: the config's [forecast] models."),
]
TrainUntil = Annotated[
    date | None,
    date_option("--train-until", "The last day before the test years. Default: about the newest fifth is tested."),
]
Symbols = Annotated[str | None, typer.Option("--symbols", metavar="A,B", help="Default: the config's symbols.")]
FirstDay = Annotated[date | None, date_option("--from", "Leave out earlier bars.")]
LastDay = Annotated[date | None, date_option("--to", "Leave out later bars.")]

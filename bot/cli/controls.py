"""`halt`, `resume`, `flatten`, `adopt` and `reset`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.options import parse_symbol, workspace_of
from bot.core.errors import BotError, short_list

if TYPE_CHECKING:
    from bot.service.context import Context

app = typer.Typer()

OneSymbol = Annotated[str | None, typer.Argument(metavar="[SYMBOL]", help="Only this symbol.")]


@contextmanager
def _operating(command: typer.Context) -> Iterator["Context"]:
    from loguru import logger

    from bot.admin.controls import operating

    logger.remove()  # the command prints its own account of what it did
    with operating(workspace_of(command)) as context:
        yield context


def _scope(symbol: str | None) -> str:
    from bot.ledger.queries.journal import EVERYTHING

    return EVERYTHING if symbol is None else parse_symbol(symbol)


@app.command(epilog="Example: paperbot halt AAPL")
def halt(command: typer.Context, symbol: OneSymbol = None) -> None:
    """Cancel the account's open orders and place no more, until `resume`."""
    from bot.admin import controls

    with _operating(command) as context:
        canceled = controls.halt(context, _scope(symbol))
    typer.echo(f"Halted {_scope(symbol) if symbol else 'the account'}, and canceled {len(canceled)} open orders.")
    typer.echo("Holdings are kept, and shadow books go on. `paperbot resume` lifts the halt.")


@app.command(epilog="Example: paperbot resume")
def resume(command: typer.Context, symbol: OneSymbol = None) -> None:
    """Lift a halt."""
    from bot.admin import controls

    with _operating(command) as context:
        controls.resume(context, _scope(symbol))
    typer.echo("Resumed. Orders go out from the next morning step.")


@app.command(epilog="Example: paperbot flatten --yes")
def flatten(
    command: typer.Context,
    symbol: OneSymbol = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Sell the bot's holdings, and halt. Your own shares are left alone."""
    from bot.admin import controls
    from bot.cli.output import print_table

    scope = _scope(symbol)
    if not yes:
        typer.confirm(
            f"Sell {f'the shares of {scope}' if symbol else 'everything'} that the bot holds, and halt?", abort=True
        )
    with _operating(command) as context:
        orders = controls.flatten(context, scope)
    fields = ("day", "symbol", "quantity", "state", "filled_quantity", "note")
    print_table([{name: getattr(order, name) for name in fields} for order in orders])
    if unsold := [order.symbol for order in orders if order.state not in ("open", "filled")]:
        raise BotError(f"Halted, but {short_list(unsold)} could not be sold. The table says why.")
    waiting = " Open orders fill when the market allows." if any(order.state == "open" for order in orders) else ""
    typer.echo(f"Halted, with {len(orders)} sell orders placed.{waiting} `paperbot resume` lifts the halt.")


@app.command(epilog="Example: paperbot adopt AAPL")
def adopt(command: typer.Context, symbol: Annotated[str, typer.Argument(metavar="SYMBOL")]) -> None:
    """Hand your own shares of a symbol in the Alpaca account to the bot."""
    from bot.admin import controls

    symbol = parse_symbol(symbol)
    with _operating(command) as context:
        shares = controls.adopt(context, symbol)
        fate = (
            "Its strategy may now sell them"
            if symbol in context.market.symbols()
            else "Not being in the config, they will be sold"
        )
    typer.echo(f"The bot took over {shares:g} shares of {symbol}. {fate}.")


@app.command(epilog="Example: paperbot reset buy_and_hold")
def reset(command: typer.Context, book: Annotated[str, typer.Argument(metavar="BOOK")]) -> None:
    """Archive a book's history, and start the book afresh."""
    from bot.admin import controls

    with _operating(command) as context:
        old = controls.reset(context, book)
    typer.echo(f"Archived {book} in logs/archive/. The service starts a new one at its next step.")
    if not old.is_simulated and old.book.held:
        typer.echo(
            f"Its shares of {short_list(old.book.held)} stay at Alpaca as yours; "
            "`paperbot adopt SYMBOL` hands them back."
        )

"""`demo` and `init`."""

import shlex
import shutil
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


class BrokerKind(StrEnum):
    SIMULATOR = "simulator"
    ALPACA = "alpaca"


@app.command(epilog="Example: paperbot demo --days 20 --into demo")
def demo(
    data: Annotated[Path | None, typer.Option(metavar="FOLDER", help="SYMBOL.csv files to trade.")] = None,
    days: Annotated[int, typer.Option(min=1, metavar="N", help="How many trading days.")] = 60,
    into: Annotated[Path | None, typer.Option(metavar="DIR", help="A new folder; a temporary one if left out.")] = None,
) -> None:
    """Run the real service on past prices, with no keys or network. Exits 1 if a model or strategy fails."""
    from tempfile import mkdtemp

    from bot.admin.demo import run_demo
    from bot.core.workspace import Workspace

    workspace = Workspace((into or Path(mkdtemp(prefix="paperbot-demo-"))).resolve())
    typer.echo(f"Trading {data or 'the S&P 500 and NASDAQ'} on the simulator for {days} days. The models train first.")
    run_demo(workspace, data, days, typer.echo)
    typer.echo(f"\nOpen {workspace.logs / 'report.html'}, or try:")
    program = "paperbot" if shutil.which("paperbot") else sys.argv[0]  # `make demo` leaves it off the PATH
    for command in ("pnl", "score", "positions"):
        typer.echo(f"  {program} -C {shlex.quote(str(workspace.root))} {command}")


@app.command(epilog="Example: paperbot init mybot --broker alpaca")
def init(
    context: typer.Context,
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Where; here if left out.")] = None,
    broker: Annotated[BrokerKind, typer.Option(help="Where the account trades.")] = BrokerKind.SIMULATOR,
) -> None:
    """Write a workspace. Overwrites nothing."""
    from bot.admin.init import init_workspace
    from bot.core.workspace import Workspace

    workspace = Workspace((context.obj / (folder or "")).resolve())
    written, kept = init_workspace(workspace, broker)
    typer.echo(
        f"Wrote {len(written)} files in {workspace.root}" + (f", and kept {len(kept)} as they were." if kept else ".")
    )
    if workspace.config_file in kept and broker == BrokerKind.ALPACA:
        typer.echo('config/bot.toml was there already: set kind = "alpaca" under [broker] in it.')
    keys = "put your paper keys in .env, " if broker == BrokerKind.ALPACA else ""
    typer.echo(f"Next, in that folder: {keys}choose symbols in config/bot.toml, then `paperbot run`.")

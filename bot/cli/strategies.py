"""`strategies list`, `new` and `preview`."""

from typing import Annotated

import typer

from bot.cli.options import AsCsv, AsJson, workspace_of
from bot.cli.run import print_orders
from bot.core.errors import BadInput
from bot.core.names import plain_name

app = typer.Typer()
strategies = typer.Typer(epilog="Example: paperbot strategies preview momentum")
app.add_typer(strategies, name="strategies")

Name = Annotated[str, typer.Argument(metavar="NAME")]

_TAKEN = ("Day", "Strategy", "Weights", "True", "False", "None")
_STARTER = '''\
from bot import Day, Strategy, Weights


class {name}(Strategy):
    """Hold the symbols that are in an uptrend and that the models expect to rise."""

    trend_days: int = 50  # each attribute is a setting, which config/bot.toml can change

    def decide(self, day: Day) -> Weights:
        in_uptrend = day.close > day.history(self.trend_days).mean(axis=0)
        should_rise = day.forecast("ensemble", horizon=5).expected_return > 0
        return day.equal_weights(in_uptrend & should_rise)
'''


@strategies.callback(invoke_without_command=True)
def group(context: typer.Context, as_json: AsJson = False, as_csv: AsCsv = False) -> None:
    """List the strategies, start a new one, or preview a swap."""
    if context.invoked_subcommand is None:
        list_strategies(context, as_json, as_csv)


@strategies.command("list", epilog="Example: paperbot strategies list")
def list_strategies(context: typer.Context, as_json: AsJson = False, as_csv: AsCsv = False) -> None:
    """Every strategy, with its settings and the books that use it."""
    import json

    from bot.cli.output import print_table
    from bot.core.workers.executor import Executor
    from bot.strategy.loader import find_strategy, strategy_files
    from bot.strategy.sandbox import describe

    workspace = workspace_of(context)
    config = workspace.config()
    specs = [
        find_strategy(name, config, workspace) for name in sorted({*strategy_files(workspace), *config.strategies})
    ]
    with Executor() as executor:
        descriptions = describe(specs, executor, config.limits.strategy_seconds)
    rows = [
        {
            "name": spec.name,
            "books": ", ".join(book for book, name in config.books.items() if name == spec.name),
            "settings": found.settings
            if as_json
            else ", ".join(f"{key} = {json.dumps(value)}" for key, value in found.settings.items()),
            "description": found.problem or found.summary,
        }
        for spec, found in zip(specs, descriptions, strict=True)
    ]
    print_table(rows, as_json=as_json, as_csv=as_csv)


@strategies.command(epilog="Example: paperbot strategies new my_trend")
def new(context: typer.Context, name: Name) -> None:
    """Write a starter file in strategies/."""
    from bot.strategy.loader import strategy_files

    workspace = workspace_of(context)
    workspace.config()
    try:
        path = workspace.strategies / f"{plain_name(name)}.py"
    except ValueError as error:
        raise BadInput(str(error)) from None
    if name in strategy_files(workspace):
        raise BadInput(f"There is already a strategy '{name}'. Choose another name.")
    title = name.title().replace("_", "").replace("-", "")
    path.parent.mkdir(exist_ok=True)
    path.write_text(_STARTER.format(name=f"My{title}" if title in _TAKEN else title), "utf-8")
    typer.echo(f"Wrote {path}. Try `paperbot strategies preview {name}`, or add it to `shadows` in config/bot.toml.")


@strategies.command(epilog="Example: paperbot strategies preview momentum")
def preview(context: typer.Context, name: Name, as_json: AsJson = False, as_csv: AsCsv = False) -> None:
    """The trades that swapping the account to a strategy would make. Places no order, but may fetch and train."""
    from bot.admin.dry_run import dry_run
    from bot.core.clock import Clock
    from bot.service.service_log import start_logging

    start_logging(Clock(), "CRITICAL")
    print_orders(*dry_run(workspace_of(context), strategy=name), as_json, as_csv)

"""`paperbot train` and `paperbot predict`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.options import (
    AsCsv,
    AsJson,
    Cluster,
    FirstDay,
    LastDay,
    ModelNames,
    Symbols,
    parse_symbol,
    parse_symbols,
    workspace_of,
)
from bot.cli.output import check_one_form, print_table, progress, say
from bot.review.views.rows import without_empty
from bot.review.wording import MONEY, SHARE

if TYPE_CHECKING:
    from bot.forecast.lifecycle.on_demand import OnDemandModels
    from bot.ledger.ledger import Ledger

app = typer.Typer()

_PRICES = ("predicted_close", "predicted_open", "predicted_high", "predicted_low", "low_80", "high_80")
_ERRORS = dict.fromkeys(("past_error", "no_change_error"), ".2%")
_FORMATS = dict.fromkeys(_PRICES, MONEY) | dict.fromkeys(("p_up", "hit_rate", "always_up"), SHARE) | _ERRORS


@contextmanager
def _open_models(context: typer.Context, cluster: str | None = None) -> Iterator[tuple["OnDemandModels", "Ledger"]]:
    """The workspace's models and ledger, under a progress bar. Their notes are printed once the bar is gone."""
    from bot.core.workers.executor import Executor
    from bot.forecast.lifecycle.manager import ModelManager
    from bot.forecast.lifecycle.on_demand import OnDemandModels
    from bot.ledger.ledger import open_ledger
    from bot.market.market import Market

    workspace = workspace_of(context)
    config = workspace.config()
    notes: list[str] = []
    with open_ledger(workspace) as ledger, Executor(cluster) as executor, progress("Training") as advance:
        market = Market(workspace, config, ledger.clock())
        models = ModelManager(workspace, config, market.calendar, executor)
        yield OnDemandModels(workspace, market, models, advance, notes), ledger
    for note in dict.fromkeys(notes):
        say(note, aside=True)


@app.command(epilog="Example: paperbot train --model classic_multiday --symbols AAPL,KO --from 2015-01-01")
def train(
    context: typer.Context,
    model: ModelNames = None,
    symbols: Symbols = None,
    first_day: FirstDay = None,
    last_day: LastDay = None,
    refresh: Annotated[bool, typer.Option("--refresh", help="Train even if the cache has this model.")] = False,
    cluster: Cluster = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Train models, or load them from the cache. `predict` then uses them; the service keeps its own."""
    check_one_form(as_json, as_csv)
    with _open_models(context, cluster) as (on_demand, _):
        names = on_demand.models.with_members(on_demand.models.chosen(model))
        chosen_symbols = parse_symbols(symbols) or on_demand.market.symbols()
        rows = on_demand.train(names, chosen_symbols, first_day, last_day, refresh)
    print_table(rows, as_json=as_json, as_csv=as_csv)


@app.command(epilog="Example: paperbot predict AAPL --days 5")
def predict(
    context: typer.Context,
    symbol: Annotated[str, typer.Argument(metavar="SYMBOL")],
    model: Annotated[str, typer.Option("--model", metavar="MODEL")] = "ensemble",
    days: Annotated[int | None, typer.Option(min=1, max=10, metavar="N", help="Default: all that it can.")] = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """The price path after the last stored bar, with its 80% band and the model's past error."""
    check_one_form(as_json, as_csv)
    with _open_models(context) as (on_demand, ledger):
        rows = on_demand.predict(model, parse_symbol(symbol), days, ledger.models_in_service())
    if as_json or as_csv:
        print_table(rows, as_json=as_json, as_csv=as_csv)
        return
    first = rows[0]
    say(
        f"{first['symbol']} closed at {first['last_close']:{MONEY}} on {first['made_on']}, its last stored bar.",
        f"Forecast by {model}, trained on bars up to {first['trained_until']}:",
    )
    shown = [{name: row[name] for name in row if name in ("horizon", "target_date", *_FORMATS)} for row in rows]
    print_table(without_empty(shown), formats=_FORMATS)
    footnote = f"Errors and hit rates are over the last {first['error_days']} {first['error_on']}."
    if first["error_on"] != "unseen days":
        footnote += " Those flatter it: `paperbot evaluate` tests on unseen ones."
    say(footnote)

"""`paperbot tune`. Its work is imported only when it runs, to keep every command quick to start."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bot.cli.options import (
    AsCsv,
    AsJson,
    Cluster,
    FirstDay,
    LastDay,
    ModelNames,
    Symbols,
    TrainUntil,
    parse_symbols,
    workspace_of,
)
from bot.cli.output import check_one_form, print_table, progress, say

if TYPE_CHECKING:
    from bot.research.tuning.tuning_result import Row, TuningResult

app = typer.Typer()

FORMATS = {**dict.fromkeys(("tuned", "untuned", "no_change", "vs_untuned", "vs_no_change"), ",.4f"), "effect": ".1%"}
MEASURES = {
    "squared_error": "squared error of the return in percent",
    "quantile_loss": 'quantile loss in percent, where "no change" has the bands of GARCH',
    "brier": 'Brier score, where "no change" says the base rate',
}


@app.command("tune", epilog="Example: paperbot tune --model gru --trials 20 --apply")
def tune_command(
    context: typer.Context,
    model: ModelNames = None,
    search: Annotated[Literal["tpe", "greedy"] | None, typer.Option(help="Default: tpe, with pruning.")] = None,
    trials: Annotated[int | None, typer.Option(metavar="N", help="The most trials in each search.")] = None,
    minutes: Annotated[float | None, typer.Option(metavar="N", help="Stop searching after this long.")] = None,
    per_symbol: Annotated[
        bool | None, typer.Option("--per-symbol/--shared", help="A search for each symbol, or one for all.")
    ] = None,
    horizon: Annotated[
        int | None, typer.Option(metavar="DAYS", help="Score 1 to DAYS days ahead. Default: the model's whole range.")
    ] = None,
    symbols: Symbols = None,
    first_day: FirstDay = None,
    train_until: TrainUntil = None,
    last_day: LastDay = None,
    apply: Annotated[bool, typer.Option("--apply", help="Write the winning settings to config/bot.toml.")] = False,
    table: Annotated[Literal["results", "trials", "effects"], typer.Option(help="What to print.")] = "results",
    cluster: Cluster = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Search for a model's best settings on walk-forward validation, then test the winner once."""
    from bot.core.workers.executor import Executor
    from bot.research.dataset import Selection
    from bot.research.tuning.config_writer import write_to_config
    from bot.research.tuning.tune import tune

    workspace = workspace_of(context)
    check_one_form(as_json, as_csv)
    selection = Selection(parse_symbols(symbols), first_day, train_until, last_day)
    options = {"search": search, "trials": trials, "minutes": minutes, "per_symbol": per_symbol, "horizon": horizon}
    try:
        with Executor(cluster) as executor, progress("Tuning") as advance:
            tuned = tune(workspace, model or (), selection, options, executor, advance)
    except KeyboardInterrupt:
        say("Stopped. Finished trials are kept, and the same command goes on from them.", aside=True)
        raise
    if as_json or as_csv or table != "results":
        tables = {"results": tuned.results, "trials": tuned.trials, "effects": tuned.effects}
        print_table(tables[table](), as_json=as_json, as_csv=as_csv, formats=FORMATS)
    else:
        _print_for_people(tuned)
    winners = tuned.winners()
    if not winners:
        outcome = "No trial beat the current settings, so there is nothing to apply."
    elif apply:
        write_to_config(workspace, winners)
        outcome = "Written to config/bot.toml. The service retrains with these settings."
    else:
        outcome = "To write these settings to config/bot.toml, add --apply. Finished trials are not trained again."
    say(*tuned.notes, outcome, aside=True)


def _print_for_people(tuned: "TuningResult") -> None:
    """Print each model's results and what mattered, and then the winning settings as TOML."""
    from bot.research.tuning.config_writer import with_settings
    from bot.review.wording import plural

    dataset = tuned.dataset
    say(
        f"Settings were chosen on days up to {dataset.train_until}, and tested on those to {dataset.bars.last_day}. "
        f"Trained now: {plural(tuned.trained, 'fit')}; read from earlier work: {tuned.reused}."
    )
    all_results, all_effects = tuned.results(), tuned.effects()
    for model in dict.fromkeys(row["model"] for row in all_results):
        results = [row for row in all_results if row["model"] == model]
        effects = [row for row in all_effects if row["model"] == model]
        horizon, measure = results[0]["horizon"], results[0]["measure"]
        say("", f"{model}, up to {plural(horizon, 'day')} ahead, by {MEASURES[measure]}:")
        print_table(_without_columns(results, "model", "horizon", "measure", "settings"), formats=FORMATS)
        if effects:
            say("", "What mattered: how much more validation error a setting's worst value gave than its best.")
            print_table(_without_columns(effects, "model"), formats=FORMATS)
    if winners := tuned.winners():
        say("", *with_settings("", winners).splitlines())


def _without_columns(rows: list["Row"], *columns: str) -> list["Row"]:
    return [{key: value for key, value in row.items() if key not in columns} for row in rows]

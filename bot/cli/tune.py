"""`paperbot tune`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bot.cli.evaluate import FirstDay, LastDay, ModelNames, Symbols, TrainUntil
from bot.cli.options import AsCsv, AsJson, Cluster, parse_symbols, workspace_of
from bot.cli.output import check_one_form, print_table, progress, say

if TYPE_CHECKING:
    from bot.research.tuning.summary import TuningResult

app = typer.Typer()

FORMATS = {**dict.fromkeys(("tuned", "untuned", "no_change", "vs_untuned", "vs_no_change"), ",.4f"), "effect": ".1%"}
MEASURES = {
    "squared_error": "squared error of the return in percent",
    "quantile_loss": 'quantile loss in percent, where "no change" has the bands of GARCH',
    "brier": 'Brier score, where "no change" says the base rate',
}


@app.command(epilog="Example: paperbot tune --model gru --trials 20 --apply")
def tune(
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
    from bot.research.tuning import tune as tuning
    from bot.research.tuning.apply import apply_choices

    workspace = workspace_of(context)
    check_one_form(as_json, as_csv)
    selection = Selection(parse_symbols(symbols), first_day, train_until, last_day)
    options = {"search": search, "trials": trials, "minutes": minutes, "per_symbol": per_symbol, "horizon": horizon}
    try:
        with Executor(cluster) as executor, progress("Tuning") as advance:
            tuned = tuning.tune(workspace, model or (), selection, options, executor, advance)
    except KeyboardInterrupt:
        say("Stopped. Finished trials are kept, and the same command goes on from them.", aside=True)
        raise
    if as_json or as_csv or table != "results":
        rows = {"results": tuned.results, "trials": tuned.trials, "effects": tuned.effects}[table]()
        print_table(rows, as_json=as_json, as_csv=as_csv, formats=FORMATS)
    else:
        _print_for_people(tuned)
    if not tuned.choices():
        outcome = "No trial beat the current settings, so there is nothing to apply."
    elif apply:
        apply_choices(workspace, tuned.choices())
        outcome = "Written to config/bot.toml. The service retrains with these settings."
    else:
        outcome = "To write these settings to config/bot.toml, add --apply. Finished trials are not trained again."
    say(*tuned.notes, outcome, aside=True)


def _print_for_people(tuned: "TuningResult") -> None:
    from bot.research.tuning.apply import with_choices
    from bot.review.text.tables import plural

    history = tuned.history
    say(
        f"Settings were chosen on days up to {history.train_until}, and tested on those to {history.bars.last_day}. "
        f"Trained now: {plural(tuned.trained, 'fit')}; read from earlier work: {tuned.reused}."
    )
    results, effects = tuned.results(), tuned.effects()
    for name in dict.fromkeys(row["model"] for row in results):
        own = [row for row in results if row["model"] == name]
        say("", f"{name}, up to {plural(own[0]['horizon'], 'day')} ahead, by {MEASURES[own[0]['measure']]}:")
        hidden = ("model", "horizon", "measure", "settings")
        print_table([{key: value for key, value in row.items() if key not in hidden} for row in own], formats=FORMATS)
        if mattered := [row for row in effects if row["model"] == name]:
            say("", "What mattered: how much more validation error a setting's worst value gave than its best.")
            print_table([{key: row[key] for key in list(row)[1:]} for row in mattered], formats=FORMATS)
    if choices := tuned.choices():
        say("", *with_choices("", choices).splitlines())

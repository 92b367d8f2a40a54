"""`paperbot evaluate`. Its work is imported only when it runs, to keep every command quick to start."""

from pathlib import Path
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
from bot.core.errors import BadInput

if TYPE_CHECKING:
    from bot.research.evaluation.study import Study


app = typer.Typer()

Table = Literal["scores", "calibration", "errors", "stocks", "study", "histogram", "differences"]
_DEFAULT_THRESHOLDS = (1, 2, 5, 10)


@app.command(
    "evaluate", epilog="Example: paperbot evaluate --model gru --model classic_stacked --train-until 2016-12-31"
)
def evaluate_command(
    context: typer.Context,
    model: ModelNames = None,
    train_until: TrainUntil = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every forecast to this CSV file.")] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="The page. Default: logs/evaluation.html.")] = None,
    symbols: Symbols = None,
    first_day: FirstDay = None,
    last_day: LastDay = None,
    table: Annotated[Table, typer.Option(help="What to print; `study` is the market study.")] = "scores",
    indicators: Annotated[
        bool, typer.Option("--indicators", help="Also run each model with MACD, EMA 20 and EMA 50, and compare.")
    ] = False,
    error: Annotated[
        Literal["relative_mse", "scaled_mse", "mse", "mae", "mae_share"], typer.Option(help="The study's error.")
    ] = "relative_mse",
    under: Annotated[
        list[float] | None,
        typer.Option(metavar="ERROR", help="Count the stocks under this. May be repeated. Default: 1, 2, 5 and 10."),
    ] = None,
    cluster: Cluster = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Fit models once, forecast every later day, and score them side by side."""
    from bot.core.workers.executor import Executor
    from bot.research.dataset import Selection
    from bot.research.evaluation.evaluate import evaluate
    from bot.research.evaluation.forecast_file import write_forecasts
    from bot.research.evaluation.presentation import write_page
    from bot.research.evaluation.study import Study

    workspace = workspace_of(context)
    page = html or workspace.logs / "evaluation.html"
    check_one_form(as_json, as_csv)
    _check_output_files(out, page)
    selection = Selection(parse_symbols(symbols), first_day, train_until, last_day)
    with Executor(cluster) as executor, progress("Training") as advance:
        evaluation = evaluate(workspace, model or (), selection, executor, advance, indicators=indicators)
    study = Study(evaluation, error, under or _DEFAULT_THRESHOLDS)
    if out:
        write_forecasts(out, evaluation)
    write_page(page, study)
    if as_json or as_csv or table not in ("scores", "study"):
        _print_rows(study, table, as_json=as_json, as_csv=as_csv)
    else:
        _print_for_people(study, with_scores=table == "scores")
    files = [f"Forecasts: {out}"] if out else []
    say(*evaluation.notes, *files, f"Charts: {page}", aside=True)


def _check_output_files(out: Path | None, page: Path) -> None:
    """Refuse files that could not be written, before any time is spent on training."""
    for path in (out, page):
        if path and path.exists() and not path.is_file():
            raise BadInput(f"{path} is not a file. Give --out and --html the names of files.")
    if out and out.resolve() == page.resolve():
        raise BadInput(f"The forecasts and the page would both be written to {out}. Give them different names.")


def _print_rows(study: "Study", table: Table, *, as_json: bool, as_csv: bool) -> None:
    """Print one table alone or, if it is empty, say what it needs."""
    from bot.research.evaluation.presentation import FORMATS

    tables = {
        "scores": study.evaluation.scores,
        "calibration": study.evaluation.calibration,
        "errors": study.errors,
        "stocks": study.stocks,
        "study": study.counts,
        "histogram": study.histogram,
        "differences": study.differences,
    }
    rows = tables[table]()
    print_table(rows, as_json=as_json, as_csv=as_csv, formats=FORMATS)
    if not rows:
        needs = {"calibration": "a model that gives P(up)", "differences": "two models that forecast prices"}
        say(f"This table is empty: it needs {needs.get(table, 'a model that forecasts prices')}.", aside=True)


def _print_for_people(study: "Study", *, with_scores: bool) -> None:
    """Print the scorecards or else the market study, with headings, and then how the models compare."""
    from bot.research.evaluation.presentation import ERRORS_NOTE, FORMATS, side_by_side, summary

    say(summary(study.evaluation))
    if with_scores:
        for title, (rows, verdicts) in side_by_side(study.evaluation).items():
            say("", f"{title}, with intervals in brackets:")
            print_table(rows)
            say(*verdicts)
        tables = {ERRORS_NOTE: study.errors()}
    else:
        tables = {"Stocks by their error:": study.counts()}
    tables["Stock by stock, the second model against the first:"] = study.comparisons()
    for title, rows in tables.items():
        if rows:
            say("", title)
            print_table(rows, formats=FORMATS)

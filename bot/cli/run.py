"""`run` and `status`."""

from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bot.cli.options import AsCsv, AsJson, workspace_of
from bot.core.errors import BadInput, BotError, short_list

if TYPE_CHECKING:
    from bot.portfolio.orders import Order

app = typer.Typer()


def _parse_time(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None or not 1960 <= moment.year <= 2100:
        raise BadInput(
            f"{text!r} is not a time with an offset, from 1960 to 2100. Write it like 2024-07-01T16:30-04:00."
        )
    return moment


@app.command(epilog="Example: paperbot run --once")
def run(
    context: typer.Context,
    once: Annotated[bool, typer.Option("--once", help="Do what is due, and exit.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the orders, send none, and exit.")] = False,
    now: Annotated[
        datetime | None, typer.Option(parser=_parse_time, metavar="TIME", help="Rehearse: start the clock at TIME.")
    ] = None,
    until: Annotated[
        datetime | None, typer.Option(parser=_parse_time, metavar="TIME", help="With --now: skip all waits, to TIME.")
    ] = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Run the service: forecast after each close, and trade after each open."""
    from bot.core.clock import Clock, FastClock, RehearsalClock
    from bot.service.service_log import start_logging

    if until and (now is None or until < now or once or dry_run):
        raise BadInput("--until needs an earlier --now, and cannot go with --once or --dry-run.")
    workspace = workspace_of(context)
    clock = Clock() if now is None else FastClock(now) if until else RehearsalClock(now)
    start_logging(clock, "ERROR" if dry_run else "INFO")
    if dry_run:
        from bot.admin.dry_run import dry_run as work_out

        print_orders(*work_out(workspace, clock if now else None), as_json, as_csv)
        return

    from bot.service.scheduler import keep_running, running

    failure: BotError | None = None
    with running(workspace, clock) as service:
        failure = service.tick() if once else keep_running(service, until)
    if failure:
        raise failure


def print_orders(orders: "list[Order]", remark: str, as_json: bool = False, as_csv: bool = False) -> None:
    from bot.cli.output import print_table, say

    fields = ("symbol", "side", "quantity", "amount", "last_close", "reason")
    say(remark, aside=as_json or as_csv)
    rows = [{"date": order.day} | {name: getattr(order, name) for name in fields} for order in orders]
    print_table(rows, as_json=as_json, as_csv=as_csv)


@app.command(epilog="Example: paperbot status")
def status(context: typer.Context, as_json: AsJson = False, as_csv: AsCsv = False) -> None:
    """Is the day's work done, step by step, and what trades next. Exits 1 if unhealthy."""
    from bot.admin.status import read_status
    from bot.cli.output import print_table, say
    from bot.ledger.ledger import open_ledger

    workspace = workspace_of(context)
    with open_ledger(workspace) as ledger, ledger.transaction(writing=False):
        found = read_status(workspace, ledger)
    if as_json or as_csv:
        print_table([vars(found) | {"problems": " ".join(found.problems)}], as_json=as_json, as_csv=as_csv)
    else:
        is_busy = found.running and not found.problems
        say(f"{'Healthy' if found.healthy else 'Busy' if is_busy else 'Needs attention'}. {found.summary}")
        lines = [
            *(("Problem", problem) for problem in found.problems),
            ("Halted", found.halted and f"{found.halted}; `paperbot resume` goes on"),
            ("Service", "running" if found.running else "not running"),
            ("Rehearsal", found.rehearsal and f"at {found.time:%Y-%m-%d %H:%M %Z}"),
            ("Broker", found.broker),
            ("Strategy", found.strategy),
            ("Shadows", found.shadows),
            ("Equity", found.equity is not None and f"{found.equity:,.2f} ({found.pnl:+,.2f} on the last day)"),
            ("Next step", found.next_step),
            ("Next trades", found.next_trades),
        ]
        for label, text in lines:
            if text:
                say(f"{label:<12} {text}")
        if found.steps:
            say("", f"Steps from the close of {found.steps[0]['day']}:")
            print_table(_steps_for_people(found.steps), formats={"seconds": ".1f"})
    raise typer.Exit(0 if found.healthy else 1)


def _steps_for_people(runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Books for which a step went the same way share a line."""
    rows = []
    for (step, outcome, detail), group in groupby(runs, key=itemgetter("step", "outcome", "detail")):
        alike = list(group)
        seconds = [run["seconds"] for run in alike if run["seconds"] is not None]
        rows.append(
            {
                "step": step,
                "outcome": outcome,
                "started": f"{alike[0]['started_at']:%a %H:%M}",
                "seconds": sum(seconds) if seconds else None,
                "books": short_list(run["book"] for run in alike if run["book"]),
                "detail": detail,
            }
        )
    return rows

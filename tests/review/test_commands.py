"""What the review commands have in common."""

import re
from pathlib import Path

import pytest

from bot.cli.review import app
from bot.core.errors import BadInput
from bot.core.workspace import Workspace
from tests.review.helpers import LAST, rows, run, shown
from tests.support import paperbot


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        ("pnl --book momentun", "Did you mean 'momentum'"),
        ("orders --from 2024-12-31 --to 2024-01-01", "Swap them"),
        ("why AAAA", "Did you mean 'AAA'"),
        ("why AAA --date 2020-01-02", f"to {LAST}"),
        ("why AAA --date 2030-01-02", f"to {LAST}"),
        ("score --model lsmt", "Did you mean 'lstm'"),
        ("score --horizon 3", "1, 5 and 10"),
        ("trades --strategy momentum", "--backtest"),
    ],
)
def test_bad_input_is_told_its_cure(traded, arguments, cure):
    with pytest.raises(BadInput, match=cure):
        run(traded, *arguments.split())


@pytest.mark.parametrize("command", ["pnl", "positions", "orders", "trades", "score", "why AAA"])
def test_with_no_ledger_a_command_says_so_and_stores_nothing(tmp_path, command):
    workspace = Workspace(tmp_path)
    assert "Nothing is recorded" in run(workspace, *command.split()).stderr
    assert rows(workspace, *command.split()) == []
    assert not list(tmp_path.iterdir())


def test_a_misspelt_workspace_is_not_taken_for_an_empty_one(tmp_path):
    with pytest.raises(BadInput, match="no folder"):
        run(Workspace(tmp_path / "nowhere"), "pnl", "--json")


@pytest.mark.parametrize("command", ["orders", "trades"])
def test_a_csv_without_rows_keeps_its_heading(traded, command):
    assert shown(traded, command, "--symbol", "ZZZ", "--csv").split() == shown(traded, command, "--csv").split()[:1]


def test_every_command_in_the_manual_runs(copy):
    manual = (Path(__file__).parents[2] / "docs" / "review.md").read_text("utf-8")
    commands = set(re.findall(r"`paperbot ([^`]+)`", manual))
    assert {command.split()[0] for command in commands} == {each.callback.__name__ for each in app.registered_commands}
    for command in commands:
        assert shown(copy, *command.replace("SYMBOL", "AAA").split())


def test_pnl_loads_no_heavy_library(traded):
    imports = paperbot(traded, "pnl", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "sqlalchemy" in loaded
    assert not loaded & {"pandas", "plotly", "sklearn", "alembic", "exchange_calendars", "tensorflow", "jinja2"}

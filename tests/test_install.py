"""paperbot as installed, away from the checkout. The tests that need a package index are run by their make targets."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import packages_distributions
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bot.core.workspace import starter_files
from tests.conftest import GUARD
from tests.support import random_bars, strategy_source, write_prices

ROOT = starter_files()
PLAIN_PYTHON = os.environ.get("PAPERBOT_PLAIN_PYTHON")


def run(*command, cwd, env=None):
    result = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.split(".")[0]


def package_name(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")


def test_every_package_that_the_product_imports_is_declared_and_pinned():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    declared = set(map(package_name, project["dependencies"] + project["optional-dependencies"]["cluster"]))
    pinned = set(re.findall(r"^([\w-]+)==", (ROOT / "constraints.txt").read_text("utf-8"), re.MULTILINE))
    assert declared <= pinned, "run `make constraints`"
    sources = [*ROOT.glob("bot/**/*.py"), *ROOT.glob("strategies/*.py")]
    imported = {name for path in sources for name in imported_packages(path)}
    distributions = packages_distributions() | {"distributed": ["dask"]}  # it comes as an extra of dask
    for name in imported - sys.stdlib_module_names - {"bot", "strategies"}:
        assert declared & set(map(package_name, distributions[name])), name


@pytest.mark.skipif(not PLAIN_PYTHON, reason="run by `make plain-install`")
def test_plain_pip_gives_a_demo_whose_networks_forecast_and_whose_account_trades(tmp_path, installer_environment):
    """As in the README: no constraints, so pip takes the newest of everything that pyproject.toml allows."""
    pip, paperbot = tmp_path / "env" / "bin" / "pip", tmp_path / "env" / "bin" / "paperbot"
    installing = {"cwd": ROOT, "env": installer_environment | {"PYTHONPATH": ""}}
    run(PLAIN_PYTHON, "-m", "venv", tmp_path / "env", **installing)
    run(pip, "install", "--no-compile", ".", **installing)  # compiling files that are never imported takes long
    print(run(pip, "freeze", **installing))  # shown if the test fails

    # With only the guard on the path, the checkout's own code is out of reach.
    using = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(GUARD)}}
    run(paperbot, "demo", "--days", 5, "--into", "demo", **using)
    predictions = pd.concat(map(pd.read_csv, tmp_path.glob("demo/logs/predictions/*.csv")))
    for network in ("lstm", "gru"):
        own = predictions[predictions.model == network]
        assert own.made_on.nunique() == 5
        assert np.isfinite(own.predicted_close).all()
    orders = json.loads(run(paperbot, "-C", "demo", "orders", "--json", **using))
    assert any(order["filled_quantity"] for order in orders)
    run(paperbot, "-C", "demo", "doctor", **using)
    shutil.rmtree(tmp_path / "env")  # pytest would keep its 2 GB


@pytest.mark.skipif(not os.environ.get("PAPERBOT_INSTALL"), reason="run by `make wheel`")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_product_runs_a_users_strategy(tmp_path, source, installer_environment):
    venv.create(tmp_path / "env")
    python, paperbot = tmp_path / "env" / "bin" / "python", tmp_path / "env" / "bin" / "paperbot"
    pip = {"cwd": tmp_path, "env": installer_environment}
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "dist", ROOT, **pip)
    wanted = next(tmp_path.glob("dist/*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wanted, **pip)
    # Borrows the dependencies. A path in a .pth file does not bring in the editable install's own .pth.
    site = Path(sysconfig.get_path("purelib", vars={"base": tmp_path / "env"}))
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert run(python, "-c", "import bot; print(bot.__file__)", cwd=tmp_path).startswith(str(site))
    for pattern in ("*.html", "*.css", "*.js"):
        for path in (ROOT / "bot").rglob(pattern):
            assert (site / path.relative_to(ROOT)).exists()

    assert "P&L" in run(paperbot, "demo", "--days", 2, "--into", "demo", cwd=tmp_path)
    assert (tmp_path / "demo" / "logs" / "report.html").exists()
    run(paperbot, "init", "mine", cwd=tmp_path)
    mine = tmp_path / "mine"
    assert (mine / "strategies" / "consensus.py").exists()
    write_prices(mine / "prices", random_bars())
    (mine / "strategies" / "own.py").write_text(strategy_source("return {'BBB': 0.3}"))
    (mine / "config" / "bot.toml").write_text('strategy = "own"\ndata.source = "files"\nforecast.models = []')
    for day in ("2024-06-03", "2024-06-04"):
        run(paperbot, "run", "--once", "--now", f"{day}T17:00-04:00", cwd=mine)
    assert [row["symbol"] for row in json.loads(run(paperbot, "positions", "--json", cwd=mine))] == ["BBB"]

"""paperbot as installed, away from the checkout. Needs a package index for the build tools, so `make wheel` runs it."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from bot.core.workspace import starter_files
from tests.support import random_bars, strategy_source, write_prices

pytestmark = pytest.mark.skipif(not os.environ.get("PAPERBOT_INSTALL"), reason="run by `make wheel`")


def run(*command, cwd, env=None):
    result = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_product_runs_a_users_strategy(tmp_path, source, installer_environment):
    venv.create(tmp_path / "env")
    python, paperbot = tmp_path / "env" / "bin" / "python", tmp_path / "env" / "bin" / "paperbot"
    pip = {"cwd": tmp_path, "env": installer_environment}
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "dist", starter_files(), **pip)
    wanted = next(tmp_path.glob("dist/*.whl")) if source == "wheel" else f"git+{starter_files().as_uri()}"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wanted, **pip)
    # Borrows the dependencies. A path in a .pth file does not bring in the editable install's own .pth.
    site = Path(sysconfig.get_path("purelib", vars={"base": tmp_path / "env"}))
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert run(python, "-c", "import bot; print(bot.__file__)", cwd=tmp_path).startswith(str(site))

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

import shutil

import pytest

from benchmarks.ledgers import write_ledger
from bot.core.workspace import Workspace
from tests.review.helpers import BARS, rebuild
from tests.support import make_workspace


@pytest.fixture(scope="session")
def make_ledger(tmp_path_factory, calendar_cache):
    def make(bars=BARS, days=45, books=3):
        workspace = make_workspace(tmp_path_factory.mktemp("ledger"))
        shutil.copytree(calendar_cache, workspace.cache)
        write_ledger(workspace, bars, days, books)
        return workspace

    return make


@pytest.fixture(scope="session")
def traded(make_ledger):
    """45 days of three books, with their logs. Not to be changed."""
    workspace = make_ledger()
    rebuild(workspace)
    return workspace


@pytest.fixture
def copy(traded, tmp_path):
    return Workspace(shutil.copytree(traded.root, tmp_path / "copy"))


@pytest.fixture
def make_rig(make_rig):
    """Rigs that draw report.html too."""

    def make(*arguments, **keywords):
        rig = make_rig(*arguments, **keywords)
        rig.draw_report = "at the end"
        return rig

    return make

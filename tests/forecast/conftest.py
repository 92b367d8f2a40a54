from itertools import count

import pytest

from bot.core.config import Config
from bot.core.workers.executor import Executor
from bot.core.workspace import Workspace
from bot.forecast.lifecycle.manager import ModelManager
from bot.market.calendar import load_calendar
from tests.forecast.helpers import SMALL


@pytest.fixture(scope="package")
def executor():
    """One worker, so that TensorFlow is imported once and each shape of network is traced once."""
    with Executor(workers=1) as shared:
        yield shared


@pytest.fixture(scope="package")
def calendar(tmp_path_factory):
    return load_calendar("XNYS", tmp_path_factory.mktemp("calendar"))


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture
def make_models(workspace, calendar, executor):
    """Models with small networks. Keywords are the config's keys; `fresh` gives them an empty cache."""
    numbers = count()

    def make(models=None, fresh=False, **config):
        tables = {name: SMALL.get(name, {}) | (models or {}).get(name, {}) for name in [*SMALL, *(models or {})]}
        place = Workspace(workspace.root / str(next(numbers))) if fresh else workspace
        return ModelManager(place, Config.checked({"models": tables} | config, "config"), calendar, executor)

    return make

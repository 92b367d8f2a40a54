import os
import runpy
from pathlib import Path

import pytest
from hypothesis import settings

from bot.core.secrets import forget_secrets

pytest_plugins = ["tests.fixtures"]

GUARD = Path(__file__).parent / "guard"
_UNGUARDED = dict(os.environ)

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


def pytest_configure():
    """Keep every test, and every process that a test starts, on loopback and away from real keys."""
    forget_secrets()
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(GUARD), os.environ.get("PYTHONPATH")]))
    runpy.run_path(str(GUARD / "sitecustomize.py"))


@pytest.fixture
def installer_environment():
    """For pip alone, which must reach a package index."""
    return _UNGUARDED


@pytest.fixture(scope="session")
def shared():
    """The folder with `data/` (real prices) and `reference/`, which are not part of the project."""
    folder = os.environ.get("PAPERBOT_SHARED")
    if not folder or not Path(folder, "data").is_dir():
        pytest.skip("set PAPERBOT_SHARED to a folder with data/ and reference/")
    return Path(folder).resolve()

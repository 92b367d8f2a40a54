"""Fixtures for every test that runs the service."""

import pytest

from bot.core.workers.executor import Executor
from bot.market.calendar import load_calendar
from tests.fakes.alpaca import FakeAlpaca
from tests.fakes.inbox import Inbox
from tests.rig import Rig
from tests.support import random_bars


@pytest.fixture(scope="session")
def calendar_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calendar")
    load_calendar("XNYS", folder)
    return folder


@pytest.fixture(scope="session")
def calendar(calendar_cache):
    return load_calendar("XNYS", calendar_cache)


@pytest.fixture(scope="session")
def service_executor():
    with Executor(workers=1) as executor:
        yield executor


@pytest.fixture
def alpaca(calendar):
    """A paper account with $100,000, at the prices of `random_bars()` until `alpaca.account.bars` is set."""
    fake = FakeAlpaca(random_bars(), calendar)
    yield fake
    fake.close()


@pytest.fixture
def inbox():
    fake = Inbox()
    yield fake
    fake.close()


@pytest.fixture
def make_rig(tmp_path, service_executor, calendar_cache):
    """Takes the arguments of `Rig.build`, from `script` on."""
    rigs = []

    def make(*arguments, **keywords):
        rigs.append(Rig.build(tmp_path / f"bot{len(rigs)}", service_executor, calendar_cache, *arguments, **keywords))
        return rigs[-1]

    yield make
    for rig in rigs:
        rig.stop()

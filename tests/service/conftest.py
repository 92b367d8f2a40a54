import pytest

from bot.market.calendar import load_calendar
from tests.fakes.alpaca import FakeAlpaca
from tests.fakes.inbox import Inbox
from tests.support import random_bars


@pytest.fixture(scope="session")
def calendar(tmp_path_factory):
    return load_calendar("XNYS", tmp_path_factory.mktemp("calendar"))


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

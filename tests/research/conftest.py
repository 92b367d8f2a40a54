import pytest

from bot.core.workers.executor import Executor


@pytest.fixture(scope="package")
def warm_executor():
    """Shared, so that each worker loads TensorFlow once."""
    with Executor(workers=2) as executor:
        yield executor

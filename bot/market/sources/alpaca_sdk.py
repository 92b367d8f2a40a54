"""Set-up for alpaca-py's data and trading clients. It offers no setting for this, so private attributes are set."""

from functools import partial
from typing import Any


def configure_client(client: Any, timeout_seconds: float, *, is_stand_in: bool) -> None:
    """Give the client a timeout, and switch off its retries. A stand-in is a fake server on this machine."""
    # Its own retries sleep on the wall clock, and would send an order again after a 504.
    client._retry = 0
    session = client._session
    session.request = partial(session.request, timeout=timeout_seconds)
    session.trust_env = not is_stand_in  # a proxy must not be handed what is meant for loopback

"""What both of alpaca-py's clients need before use. It offers no setting for any of it."""

from functools import partial
from typing import Any


def restrain(client: Any, timeout_seconds: float, *, is_stand_in: bool) -> None:
    # Its own retries sleep on the wall clock, and would send an order again after a 504.
    client._retry = 0
    session = client._session
    session.request = partial(session.request, timeout=timeout_seconds)
    session.trust_env = not is_stand_in  # a proxy must not be handed what is meant for loopback

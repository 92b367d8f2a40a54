"""Telling the owner: Apprise alerts and a ping. Neither raises, waits long, or logs its URL."""

import logging
from typing import Any

from bot.core.secrets import Secrets, redact

TIMEOUT_SECONDS = 15.0


def send_alert(secrets: Secrets, title: str, body: str, timeout: float = TIMEOUT_SECONDS) -> bool:
    """Whether any of the owner's services took it. One broken URL must not make the others get it again."""
    if not secrets.alert_urls:
        return False
    notifier, _ = _notifier(secrets)
    results = notifier.notify(redact(body), redact(title), body_format="text", timeout=timeout)
    return any(results)


def unusable_alert_urls(secrets: Secrets) -> list[int]:
    """The places, from 1, of the URLs that Apprise cannot read. Sends nothing."""
    return _notifier(secrets)[1] if secrets.alert_urls else []


def ping(secrets: Secrets, timeout: float = TIMEOUT_SECONDS) -> bool:
    """Tell a monitor that a day is done."""
    if not secrets.ping_url:
        return False
    import requests

    _silence_libraries()
    try:
        with requests.get(secrets.ping_url, timeout=timeout, stream=True) as response:
            return response.ok
    except (requests.RequestException, ValueError):
        return False


def _notifier(secrets: Secrets) -> tuple[Any, list[int]]:
    import apprise

    _silence_libraries()
    notifier = apprise.Apprise(asset=apprise.AppriseAsset(app_id="paperbot", interpret_emojis=False))
    return notifier, [place for place, url in enumerate(secrets.alert_urls, 1) if not notifier.add(url)]


def _silence_libraries() -> None:
    # They log URLs in pieces and rewritten, where `redact` would not find them.
    for name in ("apprise", "urllib3"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [logging.NullHandler()], False

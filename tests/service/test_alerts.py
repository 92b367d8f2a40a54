import logging

import pytest

from bot.core.secrets import Secrets
from bot.service import alerts
from tests.fakes.inbox import TOKEN


def secrets(*alert_urls, ping_url=""):
    return Secrets(None, alert_urls, ping_url)


def test_an_alert_arrives_as_written(inbox):
    text = "<b>AT&T</b> {equity} %s :smile: \\n ฿"
    assert alerts.send_alert(secrets(inbox.alert_url), "paperbot", text)
    assert inbox.text == f"paperbot\n{text}"


def test_markup_is_escaped_for_a_service_that_shows_html(inbox):
    assert alerts.send_alert(secrets(f"{inbox.alert_url}?format=html"), "paperbot", "<script>")
    assert "&lt;script&gt;" in inbox.text


def test_a_broken_url_does_not_hold_up_the_others(inbox):
    both = secrets(f"nonsense://{TOKEN}", inbox.alert_url)
    assert alerts.send_alert(both, "paperbot", "hello")
    assert alerts.unusable_alert_urls(both) == [1]


@pytest.mark.parametrize("status", [500, None])
def test_a_failing_or_silent_service_gives_false_and_logs_no_url(inbox, status, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    inbox.status = status
    failing = secrets(f"{inbox.alert_url}?rto=1", ping_url=inbox.ping_url)
    assert not alerts.send_alert(failing, "paperbot", "hello", timeout=0.2)
    assert not alerts.ping(failing, timeout=0.2)
    assert inbox.pings == 1
    assert TOKEN not in caplog.text + "".join(capfd.readouterr())


@pytest.mark.parametrize("url", ["", "nonsense", "http://", "http://[", "json://:x"])
def test_what_is_no_url_gives_false(url):
    assert not alerts.send_alert(secrets(*url.split()), "paperbot", "hello")
    assert not alerts.ping(secrets(ping_url=url))

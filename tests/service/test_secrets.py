"""No key or alert URL is written anywhere, and nothing leads to a live account. No test here leaves loopback."""

import subprocess
from zipfile import ZipFile

import pytest
import requests

from bot.brokers.alpaca.client import AlpacaClient
from bot.core.clock import FastClock
from bot.core.config import PAPER_URL, Config
from bot.core.errors import BadInput
from tests.fakes.inbox import TOKEN
from tests.rig import MON, THU, TUE, WED, at
from tests.support import command, paperbot

LEAKY = """
from pathlib import Path
from bot import Strategy

# {secret}
class Leaky(Strategy):
    def decide(self, day):
        raise RuntimeError(Path({env_file!r}).read_text())
"""


def test_no_secret_reaches_a_log_a_report_the_ledger_an_alert_or_a_backup(make_rig, alpaca, inbox):
    def quote_the_keys(request):
        if request.body and request.body["symbol"] == "BBB":
            request.status, request.answer = 403, {"message": f"no such trade for {alpaca.key_id} {alpaca.secret}"}

    rig = make_rig({MON: {"AAA": 0.5}, TUE: {"BBB": 0.5}}, alpaca, shadows=["leaky"])
    workspace, env_file = rig.workspace, rig.workspace.root / ".env"
    env_file.write_text(env_file.read_text() + "".join(f"{name}={url}\n" for name, url in inbox.env.items()))
    (workspace.strategies / "leaky.py").write_text(LEAKY.format(secret=alpaca.secret, env_file=str(env_file)))
    alpaca.on_applied = quote_the_keys
    alpaca.fail_at_random(0.2)
    times = ("--now", at(MON, "16:30").isoformat(), "--until", at(THU, "17:00").isoformat())
    results = [paperbot(workspace, "run", *times), paperbot(workspace, "backup")]
    results.append(paperbot(workspace, "status", status=1))

    # Markdown's escapes must not hide one.
    written = {path: path.read_bytes().replace(b"\\", b"") for path in workspace.root.rglob("*") if path.is_file()}
    del written[env_file], written[workspace.strategies / "leaky.py"]
    with ZipFile(*workspace.root.glob("backups/*.zip")) as backup:
        written |= {name: backup.read(name) for name in backup.namelist()}
    written["printed"] = "".join(result.stdout + result.stderr for result in results).encode()
    written["alerts"] = inbox.text.encode()
    for where in (workspace.logs / "bot.log", workspace.logs / "daily" / f"{WED}.md", "state/ledger.sqlite", "alerts"):
        assert b"[secret]" in written[where]
    for secret in (alpaca.key_id, alpaca.secret, TOKEN):
        assert [where for where, content in written.items() if secret.encode() in content] == []


def test_a_traceback_in_the_log_shows_no_key(make_rig, alpaca):
    def answer_nonsense(request):
        if request.path == "/v2/positions":
            request.answer = [{"symbol": "AAA", "qty": alpaca.secret}]

    rig = make_rig({}, alpaca)
    alpaca.on_applied = answer_nonsense
    result = subprocess.run(
        command(rig.workspace, "run", "--once", "--now", at(TUE, "10:00").isoformat()), capture_output=True, text=True
    )
    log = (rig.workspace.logs / "bot.log").read_text()
    assert "Traceback" in log
    assert not any(key[:10] in log + result.stderr for key in alpaca.env.values())


@pytest.mark.parametrize(
    "broker",
    [
        {"paper": None},
        {"paper": False},
        {"url": None},
        {"url": ""},
        {"url": "https://api.alpaca.markets"},
        {"url": "http://paper-api.alpaca.markets"},
        {"url": f"{PAPER_URL}.example.com"},
        {"url": f"{PAPER_URL}@api.alpaca.markets"},
        {"url": f"https://api.alpaca.markets/{PAPER_URL}"},
        {"url": "http://127.0.0.1.example.com"},
        {"url": "http://localhost.example.com"},
        {"url": "http://127.0.0.1@api.alpaca.markets"},
        {"url": "http://api.alpaca.markets\\@127.0.0.1"},
        {"url": "http://api.alpaca.markets#127.0.0.1"},
    ],
    ids=str,
)
def test_the_config_refuses_all_but_paper_and_loopback(broker):
    with pytest.raises(BadInput):
        Config.checked({"broker": {"kind": "alpaca"} | broker}, "config/bot.toml")


def test_inherited_variables_do_not_change_where_a_request_would_go(monkeypatch):
    class Caught(Exception):
        pass

    def catch(adapter, request, **_):
        raise Caught(request.url)

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", catch)  # so nothing is sent
    monkeypatch.setenv("APCA_API_BASE_URL", "https://api.alpaca.markets")
    monkeypatch.setenv("ALPACA_PAPER_TRADE", "false")
    with pytest.raises(Caught, match=f"^{PAPER_URL}/v2/account$"):
        AlpacaClient(Config().broker, ("key", "secret"), FastClock(at(MON, "12:00"))).account()


def test_neither_a_redirect_nor_a_variable_nor_a_proxy_takes_the_keys_elsewhere(make_rig, alpaca, inbox, monkeypatch):
    for name in ("APCA_API_BASE_URL", "http_proxy"):
        monkeypatch.setenv(name, inbox.url)
    rig, alpaca.redirect_to = make_rig({MON: {"AAA": 0.5}}, alpaca), inbox.url
    alpaca.fail("redirect", "GET /v2/account", times=2)
    alpaca.fail("redirect", "POST", times=2)
    assert rig.run_to(TUE) is None
    assert sum(request.fault == "redirect" for request in alpaca.requests) == 4
    assert inbox.paths == []
    rig.assert_reconciled()

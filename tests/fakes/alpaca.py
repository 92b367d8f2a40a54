"""Alpaca's paper trading server, on loopback: keys, the rate limit, and the ways in which a request fails.

Its time is that of the last `Date` request header, so it follows a rehearsal's clock.
"""

import json
import random
import threading
import uuid
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.fakes.alpaca_account import Account, Refusal
from tests.fakes.alpaca_api import answer, novel

RATE_LIMIT = 200
HTML = b"<html><head><title>Bad Gateway</title></head><body><h1>nginx</h1></body></html>"
# Faults that strike after the request has had its effect, and those that strike before.
TAKEN = ("taken-504", "taken-silence", "taken-hangup", "taken-html", "taken-cut")
LOST = ("500", "504", "html", "429", "hangup", "silence", "redirect")
# A 504 for a request that is still on its way, and takes effect this much later.
DELAYED, DELAY = "delayed-504", timedelta(seconds=3)
QUICK_FAULTS = [fault for fault in (*TAKEN, *LOST, DELAYED) if not fault.endswith(("silence", "redirect"))]


@dataclass
class Request:
    method: str
    path: str
    query: dict
    body: dict | None
    headers: dict
    at: datetime = None
    fault: str = ""
    status: int = 0  # what the account answered, before any fault; 0 if it was never asked
    answer: object = None
    reply_headers: dict = field(default_factory=dict)

    def __str__(self):
        return f"{self.method} {self.path}"


class FakeAlpaca:
    def __init__(self, bars, calendar, cash=100_000):
        self.account = Account(bars, calendar, cash)
        self._new_keys()
        self.requests = []
        self.over_limit = 0  # requests past the rate limit, or before the reset of a 429
        self.novelties = False  # new fields and enum values in every answer
        self.clock_error = timedelta()  # how far the broker is ahead of its client
        self.redirect_to = ""
        self.on_arrival = self.on_applied = lambda request: None  # called before and after a request takes effect
        self._planned, self._delayed = [], []
        self._failing_share, self._random = 0, random.Random()
        self._used, self._blocked_until = Counter(), 0
        self._lock = threading.RLock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    @property
    def env(self):
        return {"APCA_API_KEY_ID": self.key_id, "APCA_API_SECRET_KEY": self.secret}

    def connect(self, workspace):
        """Put the keys in a workspace's .env."""
        (workspace.root / ".env").write_text("".join(f"{name}={value}\n" for name, value in self.env.items()))
        (workspace.root / ".env").chmod(0o600)

    def reset_account(self, cash=100_000):
        """As on Alpaca's site: a new account, with new keys and no history."""
        old = self.account
        self.account = Account(old.bars, old.calendar, cash)
        self.account.advance(old.now)
        self._new_keys()

    def go_back(self, account):
        """To a copy of the account from an earlier time."""
        with self._lock:
            self.account, self.requests = account, []
            self._used.clear()

    def fail(self, fault, on="", times=1, after=0):
        """Fail the next `times` requests whose "METHOD /path" starts with `on`, once `after` of them have passed."""
        assert fault in (*TAKEN, *LOST, DELAYED)
        self._planned.append({"fault": fault, "on": on, "times": times, "after": after})

    def fail_at_random(self, share, seed=0):
        self._failing_share, self._random = share, random.Random(seed)

    def recover(self):
        self._planned, self._failing_share = [], 0

    def sent(self, start="POST /v2/orders"):
        return [request for request in self.requests if str(request).startswith(start)]

    def receive(self, request):
        with self._lock:
            if "date" in request.headers:
                self._advance(parsedate_to_datetime(request.headers["date"]) + self.clock_error)
            request.at = self.account.now
            self.requests.append(request)
            self.on_arrival(request)
            request.fault = request.fault or self._choose_fault(request)
            if not self._within_limit(request):
                request.fault = "429"
            if request.fault == DELAYED:
                self._delayed.append(request)
            elif request.fault not in LOST:
                self._apply(request)
                self.on_applied(request)

    def _new_keys(self):
        self.key_id, self.secret = "PK" + uuid.uuid4().hex[:18].upper(), uuid.uuid4().hex + "Zq8x"

    def _advance(self, now):
        while self._delayed and self._delayed[0].at + DELAY <= now:
            self.account.advance(self._delayed[0].at + DELAY)
            self._apply(self._delayed.pop(0))
        self.account.advance(now)

    def _choose_fault(self, request):
        for plan in self._planned:
            if plan["times"] and str(request).startswith(plan["on"]):
                plan["after"] -= 1
                if plan["after"] < 0:
                    plan["times"] -= 1
                    return plan["fault"]
        return self._random.choice(QUICK_FAULTS) if self._random.random() < self._failing_share else ""

    def _within_limit(self, request):
        now = int(request.at.timestamp())
        reset = now // 60 * 60 + 60
        self._used[reset] += 1
        allowed = self._used[reset] <= RATE_LIMIT and now >= self._blocked_until
        self.over_limit += not allowed
        if request.fault == "429":
            self._blocked_until = reset
        left = max(RATE_LIMIT - self._used[reset], 0) if now >= self._blocked_until else 0
        limits = {"Limit": RATE_LIMIT, "Remaining": left, "Reset": reset}
        request.reply_headers = {f"X-RateLimit-{name}": str(value) for name, value in limits.items()}
        return allowed

    def _apply(self, request):
        keys = request.headers.get("apca-api-key-id"), request.headers.get("apca-api-secret-key")
        if keys != (self.key_id, self.secret):
            request.status, request.answer = 401, {"message": "unauthorized."}
            return
        try:
            content = answer(self.account, request.method, request.path, request.query, request.body)
        except Refusal as refusal:
            request.status, request.answer = refusal.status, refusal.body
        else:
            request.status, request.answer = (
                204 if content is None else 200,
                novel(content) if self.novelties else content,
            )


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # clients get killed
            super().handle()

    def log_message(self, *_):
        pass

    def do_GET(self):
        length = int(self.headers.get("Content-Length", 0))
        if len(body := self.rfile.read(length)) < length:
            raise ConnectionError
        url, headers = urlsplit(self.path), {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), json.loads(body or "null"), headers)
        self.server.fake.receive(request)
        self._reply(request)

    do_POST = do_DELETE = do_GET

    def _reply(self, request):
        content = b"" if request.answer is None else json.dumps(request.answer).encode()
        match request.fault:
            case "":
                self._send(request, request.status, content)
            case "504" | "taken-504" | "delayed-504":
                self._send(request, 504, b'{"code": 50410000, "message": "request timed out"}')
            case "500":
                self._send(request, 500, b'{"code": 50010000, "message": "internal server error"}')
            case "429":
                self._send(request, 429, b'{"message": "too many requests."}')
            case "html" | "taken-html":
                self._send(request, 502 if request.fault == "html" else 200, HTML, {"Content-Type": "text/html"})
            case "redirect":
                self._send(request, 307, b"", {"Location": self.server.fake.redirect_to + self.path})
            case "taken-cut":
                self._send(request, 200, content[:10], {"Content-Length": str(len(content) + 20)})
                self.close_connection = True
            case "silence" | "taken-silence":
                self.rfile.read()  # until the client gives up
                self.close_connection = True
            case "hangup" | "taken-hangup":
                self.close_connection = True

    def _send(self, request, status, content, more=None):
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": str(len(content))}
        for name, value in (usual | request.reply_headers | (more or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

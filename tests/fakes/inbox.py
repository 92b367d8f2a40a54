"""A loopback web server that keeps what it is sent: the far end of an alert, a ping or a redirect."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "t0ken-8f3a9c1d77e2"


class Inbox:
    def __init__(self):
        self.paths, self.messages = [], []
        self.status = 200  # None: never answer
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.inbox = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.alert_url = f"{self.url.replace('http', 'json')}/alert/{TOKEN}"
        self.ping_url = f"{self.url}/ping/{TOKEN}"
        self.env = {"PAPERBOT_ALERT_URLS": self.alert_url, "PAPERBOT_PING_URL": self.ping_url}
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def text(self):
        return "\n".join(f"{message['title']}\n{message['message']}" for message in self.messages)

    @property
    def pings(self):
        return sum(path.startswith("/ping/") for path in self.paths)

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        inbox = self.server.inbox
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        inbox.paths.append(self.path)
        if inbox.status is None:
            self.rfile.read()  # until the client gives up
            return
        if body and inbox.status == 200:
            inbox.messages.append(json.loads(body))
        self.send_response(inbox.status)
        self.end_headers()

    do_POST = do_DELETE = do_GET

    def log_message(self, *_):
        pass

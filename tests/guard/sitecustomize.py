"""Loaded by every Python process under test: refuses any address but loopback, before a packet is sent."""

import os
import sys

# curl_cffi opens its sockets in C, out of an audit hook's sight.
os.environ["YF_DISABLE_CURL_CFFI"] = "1"
for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
    del os.environ[name]


def refuse_outside_addresses(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host
    is_loopback = host in (None, "localhost", "::1") or (host.startswith("127.") and host.replace(".", "").isdigit())
    if not is_loopback:
        raise OSError(f"tests may reach loopback only, not {host}")


sys.addaudithook(refuse_outside_addresses)

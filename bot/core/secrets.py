"""Keys and alert URLs: read from the environment or `.env`, and kept out of everything that is written."""

import io
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from dotenv import dotenv_values

from bot.core.errors import BadInput
from bot.core.files import read_text

KEY_PAIRS = (("APCA_API_KEY_ID", "APCA_API_SECRET_KEY"), ("ALPACA_API_KEY", "ALPACA_SECRET_KEY"))
ALERT_URLS = "PAPERBOT_ALERT_URLS"
PING_URL = "PAPERBOT_PING_URL"
SECRET_VARIABLES = (*KEY_PAIRS[0], *KEY_PAIRS[1], ALERT_URLS, PING_URL)

_KEY_VARIABLE = "|".join(name for pair in KEY_PAIRS for name in pair)
# Matches NAME=key, to hide even a key that this process never read, such as an old one left in a comment.
_ASSIGNED_KEY = re.compile(rf"""((?:{_KEY_VARIABLE})\s*[=:]\s*\\?["']?)[A-Za-z0-9/+]{{16,}}""")
_SHORTEST_SECRET = 8  # hiding anything shorter would garble ordinary words
_seen: set[str] = set()  # every secret that this process has read


@dataclass(frozen=True)
class Secrets:
    keys: tuple[str, str] | None = field(repr=False)  # Alpaca's key id and secret key
    alert_urls: tuple[str, ...] = field(repr=False)
    ping_url: str = field(repr=False)

    def alpaca_keys(self) -> tuple[str, str]:
        if self.keys is None:
            raise BadInput(
                "Alpaca keys are missing. Set APCA_API_KEY_ID and APCA_API_SECRET_KEY to your paper account's keys, "
                "in the environment or in the workspace's .env."
            )
        if not all(key.isascii() and key.isprintable() for key in self.keys):
            raise BadInput("An Alpaca key holds a character that no key has, such as a curly quote. Paste it again.")
        return self.keys


def read_secrets(env_file: Path) -> Secrets:
    """The environment wins over the file. Both halves of a key pair come from the same place."""
    saved = dotenv_values(stream=io.StringIO(read_text(env_file)), interpolate=False) if env_file.is_file() else {}
    places = [{name: (place.get(name) or "").strip() for name in SECRET_VARIABLES} for place in (os.environ, saved)]
    for place in places:
        _seen.update(word for value in place.values() for word in value.split() if len(word) >= _SHORTEST_SECRET)
    in_environment, in_file = places
    pairs = [(place[key], place[secret]) for place in places for key, secret in KEY_PAIRS]
    return Secrets(
        keys=next((pair for pair in pairs if all(pair)), None),
        alert_urls=tuple((in_environment[ALERT_URLS] or in_file[ALERT_URLS]).split()),
        ping_url=in_environment[PING_URL] or in_file[PING_URL],
    )


def redact(text: str) -> str:
    """`text` without any secret that this process has read."""
    for secret in sorted(_seen, key=len, reverse=True):
        text = text.replace(secret, "[secret]")
    return _ASSIGNED_KEY.sub(r"\1[secret]", text)


def forget_secrets() -> None:
    """Remove the secrets from this process's environment, for a demo or a test that must not use real ones."""
    for name in SECRET_VARIABLES:
        os.environ.pop(name, None)

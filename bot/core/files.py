"""Reading users' text, and writing files whole or not at all."""

import os
import uuid
from pathlib import Path

from charset_normalizer import from_bytes

from bot.core.errors import BadInput


def decode(content: bytes, name: str) -> str:
    """Text from UTF-8, UTF-16 or Windows-1252, as editors and spreadsheets save it. `name` is for the error."""
    match = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False).best()
    if match is None:
        raise BadInput(f"{name} is not a text file. Save it as UTF-8.")
    return str(match)


def read_text(path: Path) -> str:
    return decode(path.read_bytes(), path.name)


def write_atomically(path: Path, content: bytes | str | list[bytes], *, durable: bool = True) -> None:
    """Write a temporary file and rename it to `path`, so that a kill or a full disk leaves the old file whole.

    `durable=False` skips the fsync that guards against a power cut. It is for files that can be made again.
    """
    encoded = content.encode() if isinstance(content, str) else content
    pieces = encoded if isinstance(encoded, list) else [encoded]
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with draft.open("wb") as file:
            file.writelines(pieces)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

"""Writing a new workspace."""

from pathlib import Path

from bot.core.workspace import Workspace, starter_files

_ENV = """\
# Your Alpaca paper account's keys.
APCA_API_KEY_ID=
APCA_API_SECRET_KEY=

# Optional: Apprise URLs for alerts, separated by spaces, and a URL to ping after each finished day.
PAPERBOT_ALERT_URLS=
PAPERBOT_PING_URL=
"""


def init_workspace(workspace: Workspace, broker: str = "simulator") -> tuple[list[Path], list[Path]]:
    """Copies in the starter files, overwriting nothing. Returns those written, and those that were there already."""
    starter = starter_files()
    shipped = [*starter.glob("config/**/*.toml"), *starter.glob("strategies/*.py")]
    texts = {workspace.root / path.relative_to(starter): path.read_text("utf-8") for path in sorted(shipped)}
    texts[workspace.config_file] = texts[workspace.config_file].replace('kind = "simulator"', f'kind = "{broker}"', 1)
    texts[workspace.root / ".gitignore"] = ".env\nbackups/\nlogs/\nstate/\n"
    texts[workspace.root / ".env"] = _ENV
    kept = [path for path in texts if path.exists()]
    written = [path for path in texts if path not in kept]
    for path in written:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600 if path.name == ".env" else 0o666)  # only the owner may read the keys
        path.write_text(texts[path], "utf-8")
    workspace.logs.mkdir(exist_ok=True)
    return written, kept

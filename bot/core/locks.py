"""The two file locks by which paperbot's processes share a workspace."""

from filelock import BaseFileLock, FileLock, Timeout

from bot.core.workspace import Workspace


def service_lock(workspace: Workspace) -> BaseFileLock:
    """Held for as long as the service runs."""
    return FileLock(workspace.state / "service.lock")


def trade_lock(workspace: Workspace) -> BaseFileLock:
    """Held only while orders and books are written, so that a command such as `flatten` can work beside the service."""
    return FileLock(workspace.state / "trade.lock")


def is_service_running(workspace: Workspace) -> bool:
    if not workspace.state.exists():
        return False
    try:
        with service_lock(workspace).acquire(timeout=0.1):
            return False
    except Timeout:
        return True

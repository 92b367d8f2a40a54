"""The service's log: loguru, with no variable's value and no secret in it."""

import logging
import sys
import traceback
from typing import Any

from loguru import logger

from bot.core.clock import Clock
from bot.core.secrets import redact
from bot.core.workspace import Workspace

_FORMAT = "{extra[at]} {level: <7} {message}"


class _Forward(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        logger.opt(exception=record.exc_info).log(record.levelname, "{}", record.getMessage())


def start_logging(clock: Clock, terminal_level: str = "INFO") -> None:
    def scrub(record: Any) -> None:
        text = "".join(char if char.isprintable() else " " for char in record["message"])
        if failure := record["exception"]:
            text += "\n" + "".join(traceback.format_exception(*failure))
        record["message"], record["exception"] = redact(text), None
        record["extra"]["at"] = clock.now().astimezone().isoformat(" ", "seconds")

    logger.remove()
    logger.configure(patcher=scrub)
    logger.add(sys.stderr, level=terminal_level, format=_FORMAT, diagnose=False)
    logging.basicConfig(handlers=[_Forward()], level=logging.WARNING, force=True)
    # It warns of every tick that is skipped while a step is still running.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)


def log_to_file(workspace: Workspace) -> None:
    """Only the process that holds the service's lock may rotate the file."""
    rotating = {"rotation": "5 MB", "retention": 10, "encoding": "utf-8", "delay": True}
    logger.add(workspace.logs / "bot.log", level="INFO", format=_FORMAT, diagnose=False, **rotating)  # type: ignore[call-overload]

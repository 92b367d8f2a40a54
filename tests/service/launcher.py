"""Starts the real `paperbot` in a process that can kill itself at a ledger commit. The product has no hook for this."""

import multiprocessing
import os
import signal
import sys
from itertools import count

from bot.cli.main import main
from bot.ledger.database import Database

# Forking from a process that has done the imports makes hundreds of starts affordable.
_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload([__name__, "bot.service.scheduler", "bot.brokers.alpaca.account", "apscheduler.triggers"])


def launch(arguments, log, die_at=None):
    """Boundaries are numbered from 1: before the first commit, after it, before the second, and so on."""
    return _forks.Process(target=_run, args=([str(each) for each in arguments], log, die_at))


def _run(arguments, log, die_at):
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    boundaries = count(1)

    def boundary():
        if next(boundaries) == die_at:
            os.kill(os.getpid(), signal.SIGKILL)

    def watched(execute):
        def watching(database, statement, *more):
            commits = _commits(database, statement)
            if commits:
                boundary()
            result = execute(database, statement, *more)
            if commits:
                boundary()
            return result

        return watching

    Database.run, Database._sql = watched(Database.run), watched(Database._sql)
    sys.argv = ["paperbot", *arguments]
    main()


def _commits(database, statement):
    if not isinstance(statement, str):
        return statement.is_dml and not database._driver.in_transaction
    if statement.startswith("BEGIN"):
        database.is_writing = "IMMEDIATE" in statement
    return statement == "COMMIT" and database.is_writing

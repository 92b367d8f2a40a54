"""Taking up edits to the config and the strategies while the service runs.

An edit counts from the moment at which it is read here. A file's modification time proves nothing, and is never used.
"""

from dataclasses import replace
from datetime import datetime, timedelta

from loguru import logger

from bot.core.secrets import redact
from bot.ledger.queries.journal import Fact
from bot.service.context import Context
from bot.service.setup import Setup, verify

# A refused edit is checked again after this long, since the cure may lie outside the files: new keys, or a price file.
RECHECK = timedelta(minutes=10)


class Reloader:
    def __init__(self) -> None:
        self._rejected: dict[str, datetime] = {}
        self._logged = ""

    def reload(self, context: Context) -> Context:
        """The context with the files on disk, if they are sound. Otherwise says why not, and keeps the old ones."""
        journal, now, setup = context.ledger.journal, context.clock.now(), None
        try:
            setup = Setup.of(context.workspace.config(), context.workspace)
            if setup.fingerprint in self._rejected and abs(now - self._rejected[setup.fingerprint]) < RECHECK:
                return context
            if setup.fingerprint != context.setup.fingerprint:
                verify(setup, context.setup, context.workspace, context.clock, context.executor)
        except Exception as error:  # noqa: BLE001 - whatever an edit sets off, the last good version must go on
            self._rejected = {setup.fingerprint: now} if setup else {}
            text = f"An edit was not taken up, and the last good version goes on trading. {error}"
            # The ledger takes it once a day, but every start should say it too.
            if journal.note(context.day_in_progress, now, "error", text) or text != self._logged:
                logger.error("{}", text)
            self._logged = text
            journal.set_fact(Fact.REJECTED_SETUP, setup and setup.fingerprint)
            journal.set_fact(Fact.BROKEN_EDIT, redact(str(error)))
            return context
        self._rejected, self._logged = {}, ""
        journal.set_fact(Fact.REJECTED_SETUP, None)
        journal.set_fact(Fact.BROKEN_EDIT, None)
        if setup.fingerprint == context.setup.fingerprint:
            return context
        setup.store(context.ledger)
        context = replace(context, setup=setup)
        context.note(context.day_in_progress, "info", f"Took up an edit; the strategy is {setup.config.strategy}")
        return context

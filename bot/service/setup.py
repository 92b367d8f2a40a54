"""The config and strategy files in force, and checking new ones before they take over."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from bot.core.clock import Clock
from bot.core.config import PAPER_URL, Config
from bot.core.errors import BadInput, BotError, some
from bot.core.workers.executor import Executor
from bot.core.workspace import Workspace
from bot.ledger.ledger import Ledger
from bot.ledger.queries.journal import Fact
from bot.strategy.loader import StrategySpec, find_strategy


@dataclass(frozen=True)
class Setup:
    config: Config
    specs: dict[str, StrategySpec]  # by name: every strategy that the config uses or has a table for
    edited_at: datetime

    @classmethod
    def of(cls, config: Config, workspace: Workspace) -> "Setup":
        names = dict.fromkeys([*config.books.values(), *config.strategies])
        specs = {name: find_strategy(name, config, workspace) for name in names}
        files = [workspace.config_file, *(workspace.strategies / f"{spec.file}.py" for spec in specs.values())]
        edited_at = max((file.stat().st_mtime for file in files if file.exists()), default=0)
        return cls(config, specs, datetime.fromtimestamp(edited_at, UTC))

    @classmethod
    def last_good(cls, ledger: Ledger) -> "Setup | None":
        if not (stored := ledger.journal.fact(Fact.SETUP)):
            return None
        specs = {name: StrategySpec(**spec) for name, spec in stored["specs"].items()}
        return cls(Config.model_validate(stored["config"]), specs, datetime.fromisoformat(stored["edited_at"]))

    def store(self, ledger: Ledger) -> None:
        ledger.journal.set_fact(Fact.SETUP, self._contents() | {"edited_at": self.edited_at.isoformat()})

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self._contents(), sort_keys=True).encode()).hexdigest()[:16]

    def spec_of(self, book: str) -> StrategySpec:
        return self.specs[self.config.books[book]]

    def _contents(self) -> dict[str, Any]:
        specs = {name: asdict(spec) for name, spec in self.specs.items()}
        return {"config": self.config.model_dump(mode="json"), "specs": specs}


def check_clock(ledger: Ledger, clock: Clock) -> None:
    """A rehearsal and real time never share a workspace."""
    if not ledger.journal.fact(Fact.SETUP) or clock.rehearsal == ledger.clock().rehearsal:
        return
    if clock.rehearsal:
        raise BadInput("This workspace has real-time history, and --now would mix into it. Rehearse in another one.")
    raise BadInput("This workspace holds a rehearsal. Give --now, or use `paperbot init` to make one for real time.")


def check_files(setup: Setup, workspace: Workspace, clock: Clock, executor: Executor) -> None:
    """Raises BadInput for what can be found wrong without a network."""
    from bot.forecast.lifecycle.manager import ModelManager
    from bot.market.market import Market
    from bot.strategy.sandbox import check

    config = setup.config
    if clock.rehearsal and config.broker.kind == "alpaca" and config.broker.url == PAPER_URL:
        raise BadInput('--now works only with the simulator or a loopback broker. Set broker.kind = "simulator".')
    market = Market(workspace, config, clock)
    market.symbols()
    if "alpaca" in (config.broker.kind, config.data.source):
        workspace.secrets().alpaca_keys()
    models = ModelManager(workspace, config, market.calendar, executor, clock.stop)
    check(list(setup.specs.values()), models.names, executor, config.limits.strategy_seconds)


def verify(setup: Setup, before: Setup | None, workspace: Workspace, clock: Clock, executor: Executor) -> None:
    """Raises BotError unless `setup` can take over from `before`. Asks the broker and the source about what is new."""
    from bot.forecast.lifecycle.manager import ModelManager
    from bot.market.market import Market

    check_files(setup, workspace, clock, executor)
    config = setup.config
    if before and before.config.data.calendar != config.data.calendar:
        raise BadInput(
            f"This workspace trades on {before.config.data.calendar}. Use another one for {config.data.calendar}."
        )
    if config.broker.kind == "alpaca" and not (before and before.config.broker == config.broker):
        from bot.brokers.alpaca.client import AlpacaClient, Unanswered

        with suppress(Unanswered):  # an outage is no fault of the config's
            AlpacaClient(config.broker, workspace.secrets().alpaca_keys(), clock).account()

    market = Market(workspace, config, clock)
    models = ModelManager(workspace, config, market.calendar, executor, clock.stop)
    symbols, extra = market.symbols(), models.extra_symbols(config.forecast.models)
    known = set(before.config.symbols) if before and before.config.data == config.data else set()
    new = [symbol for symbol in dict.fromkeys([*symbols, *extra]) if symbol not in known]
    failures = market.refresh(new, required=new) if new else {}
    bars = market.load(tuple(dict.fromkeys([*symbols, *extra])))
    if not len(bars.dates):
        if failures:
            raise BotError(f"No bars could be fetched. {some([f'{s}: {why}' for s, why in failures.items()], 2)}")
        raise BadInput(f"There are no bars up to {market.last_complete_day()}. Add some, or start later.")
    models.check_history(config.forecast.models, bars, symbols)

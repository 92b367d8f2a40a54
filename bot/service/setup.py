"""The config and strategy files in force, and checking new ones before they take over."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from bot.core.clock import Clock
from bot.core.config import PAPER_URL, Config
from bot.core.errors import BadInput, BotError, short_list
from bot.core.workers.executor import Executor
from bot.core.workspace import Workspace
from bot.ledger.ledger import Ledger
from bot.ledger.queries.journal import Fact
from bot.strategy.loader import StrategySpec, find_strategy


@dataclass(frozen=True)
class Setup:
    """A config together with the text of its strategies. The ledger keeps the last good one."""

    config: Config
    specs: dict[str, StrategySpec]  # by name: every strategy that the config uses or has a table for

    @classmethod
    def of(cls, config: Config, workspace: Workspace) -> "Setup":
        names = dict.fromkeys([*config.books.values(), *config.strategies])
        return cls(config, {name: find_strategy(name, config, workspace) for name in names})

    @classmethod
    def last_good(cls, ledger: Ledger) -> "Setup | None":
        if not (stored := ledger.stored_setup()):
            return None
        specs = {name: StrategySpec(**spec) for name, spec in stored["specs"].items()}
        return cls(Config.from_json(stored["config"]), specs)

    def store(self, ledger: Ledger) -> None:
        ledger.store_setup(self._contents())

    @cached_property
    def fingerprint(self) -> str:
        return _hash(self._contents())

    @cached_property
    def config_fingerprint(self) -> str:
        """A hash of the config alone, so that editing a strategy's file makes only `decide` due again."""
        return _hash(self.config.to_json())

    def spec_of(self, book: str) -> StrategySpec:
        return self.specs[self.config.books[book]]

    def _contents(self) -> dict[str, Any]:
        return {"config": self.config.to_json(), "specs": {name: asdict(spec) for name, spec in self.specs.items()}}


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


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
    if before and not new and _trains_the_same(before.config, config):
        return  # the whole history would be loaded only to give the answer that it gave before
    bars = market.load(tuple(dict.fromkeys([*symbols, *extra])))
    if not len(bars.dates):
        if failures:
            raise BotError(f"No bars could be fetched. {short_list([f'{s}: {why}' for s, why in failures.items()], 2)}")
        raise BadInput(f"There are no bars up to {market.last_complete_day()}. Add some, or start later.")
    models.check_history(config.forecast.models, bars, symbols)


def _trains_the_same(before: Config, after: Config) -> bool:
    return all(getattr(before, key) == getattr(after, key) for key in ("symbols", "forecast", "models", "groups"))

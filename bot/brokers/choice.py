"""Which broker a book trades at."""

from bot.brokers.broker import Broker, BrokerContext
from bot.brokers.simulator import Simulator
from bot.core.config import ACCOUNT, PAPER_URL, Config
from bot.core.workspace import Workspace


def is_at_alpaca(config: Config, book: str) -> bool:
    """Shadow books always use the simulator."""
    return book == ACCOUNT and config.broker.kind == "alpaca"


def broker_for(context: BrokerContext, book: str) -> Broker:
    """Making Alpaca's broker asks Alpaca which account the keys belong to."""
    if is_at_alpaca(context.config, book):
        from bot.brokers.alpaca.account import AlpacaBroker  # alpaca-py is slow to import

        return AlpacaBroker(context)
    return Simulator(context)


def broker_in_words(config: Config, workspace: Workspace) -> str:
    if config.broker.kind == "alpaca":
        return "Alpaca paper" + ("" if config.broker.url == PAPER_URL else f" (a stand-in at {config.broker.url})")
    if workspace.secrets().keys:
        return 'simulator. Alpaca keys are set but unused for orders: broker.kind = "alpaca" would trade there'
    return "simulator"

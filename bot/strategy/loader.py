"""From a name in the config to a Strategy. `build` runs the user's code, so it belongs in a worker process."""

import ast
import hashlib
import inspect
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic_core import to_jsonable_python

from bot.core.config import Config
from bot.core.errors import BadInput, suggest
from bot.core.files import read_text
from bot.core.secrets import redact
from bot.core.workspace import Workspace, starter_files
from bot.strategy.strategy import Strategy, explain


@dataclass(frozen=True)
class StrategySpec:
    """A strategy as plain values: it can be stored, and sent to another process."""

    name: str
    file: str
    source: str
    settings: dict[str, Any]

    def rule(self, symbols: Sequence[str]) -> str:
        """Names this version of the strategy on these symbols. Comments and layout do not count."""
        try:
            code = ast.dump(ast.parse(self.source))
        except SyntaxError:
            code = self.source
        text = json.dumps([code, self.settings, sorted(symbols)], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    def build(self) -> Strategy:
        path = f"strategies/{self.file}.py"
        module = sys.modules[f"strategy_{self.file}"] = ModuleType(f"strategy_{self.file}")
        try:
            exec(compile(self.source, path, "exec", dont_inherit=True), vars(module))
        except (Exception, SystemExit) as error:  # noqa: BLE001 - the user's code may raise anything
            raise BadInput(f"{path} cannot be loaded: {explain(error)}") from None
        own = {each for each in vars(module).values() if inspect.isclass(each) and each.__module__ == module.__name__}
        classes = [each for each in own if issubclass(each, Strategy) and not inspect.isabstract(each)]
        leaves = [each for each in classes if not own.intersection(each.__subclasses__())]
        if len(leaves) != 1:
            raise BadInput(f"{path} must define one Strategy class with a decide() method, but has {len(leaves)}.")
        return leaves[0].checked(self.settings, f"config/bot.toml: strategies.{self.name}")


def strategy_files(workspace: Workspace) -> dict[str, Path]:
    """The workspace's files, and the built-in ones that it lacks."""
    folders = (starter_files() / "strategies", workspace.strategies)
    return {path.stem: path for folder in folders for path in sorted(folder.glob("[A-Za-z]*.py"))}


def find_strategy(name: str, config: Config, workspace: Workspace) -> StrategySpec:
    settings = to_jsonable_python(config.strategies.get(name, {}))  # TOML has dates, and the ledger keeps JSON
    file = str(settings.pop("use", name))
    files = strategy_files(workspace)
    if file not in files:
        known = files.keys() | config.strategies.keys() - {name}
        raise BadInput(f"Unknown strategy '{file}': there is no strategies/{file}.py. {suggest(file, known)}")
    return StrategySpec(name, file, redact(read_text(files[file])).replace("\r\n", "\n"), settings)

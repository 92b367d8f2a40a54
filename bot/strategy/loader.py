"""From a name in the config to a Strategy. `build` runs the user's code, so it belongs in a worker process."""

import ast
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from bot.core.config import Config
from bot.core.errors import BadInput, suggest
from bot.core.files import read_text
from bot.core.secrets import redact
from bot.core.user_code import STRATEGIES, load_class, python_files
from bot.core.workspace import Workspace, starter_files
from bot.strategy.strategy import Strategy


@dataclass(frozen=True)
class StrategySpec:
    """A strategy as plain values: it can be stored, and sent to another process."""

    name: str
    file: str
    source: str
    settings: dict[str, Any]

    def has_same_code_as(self, source: str) -> bool:
        """Whether the two differ at most in comments, docstrings and layout."""
        return source == self.source or _syntax(source) == _syntax(self.source)

    def build(self) -> Strategy:
        strategy_class: type[Strategy] = load_class(STRATEGIES, self.file, self.source, Strategy, "decide")
        return strategy_class.checked(self.settings, f"config/bot.toml: strategies.{self.name}")


class _WithoutDocstrings(ast.NodeTransformer):
    """Drops the statements that do nothing: a string on its own, and the `pass` that may stand in for one."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_Pass(self, node: ast.Pass) -> None:
        return None


def _syntax(source: str) -> str:
    try:
        return ast.dump(_WithoutDocstrings().visit(ast.parse(source)))
    except SyntaxError:
        return source


def strategy_files(workspace: Workspace) -> dict[str, Path]:
    """The workspace's files, and the built-in ones that it lacks."""
    return python_files(starter_files() / STRATEGIES, workspace.strategies)


def find_strategy(name: str, config: Config, workspace: Workspace) -> StrategySpec:
    settings = to_jsonable_python(config.strategies.get(name, {}))  # TOML has dates, and the ledger keeps JSON
    file = str(settings.pop("use", name))
    files = strategy_files(workspace)
    if file not in files:
        known = files.keys() | config.strategies.keys() - {name}
        raise BadInput(f"Unknown strategy '{file}': there is no strategies/{file}.py. {suggest(file, known)}")
    return StrategySpec(name, file, redact(read_text(files[file])).replace("\r\n", "\n"), settings)

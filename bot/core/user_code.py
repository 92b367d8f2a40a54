"""Finding and loading the classes that users write: strategies and forecasters."""

import inspect
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from bot.core.errors import BadInput

STRATEGIES, FORECASTERS = "strategies", "forecasters"
_LONGEST_MESSAGE = 300


def python_files(*folders: Path) -> dict[str, Path]:
    """The files by name, without those that start with an underscore. A later folder's file hides an earlier one's."""
    return {path.stem: path for folder in folders for path in sorted(folder.glob("[A-Za-z]*.py"))}


def load_class(folder: str, name: str, source: str, base: type, method: str) -> Any:
    """The one subclass of `base` in `folder/name.py`, whose text is `source`. `method` is the one that it must have.

    This runs the user's code, so it belongs in a worker process.
    """
    path = f"{folder}/{name}.py"
    module = sys.modules[f"{folder}.{name}"] = ModuleType(f"{folder}.{name}")
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:  # noqa: BLE001 - the user's code may raise anything
        raise BadInput(f"{path} cannot be loaded: {describe_error(error)}") from None
    own = {each for each in vars(module).values() if inspect.isclass(each) and each.__module__ == module.__name__}
    complete = [each for each in own if issubclass(each, base) and not inspect.isabstract(each)]
    # A class that another one in the file builds on is a helper, and not the one to run.
    leaves = [each for each in complete if not own.intersection(each.__subclasses__())]
    if len(leaves) != 1:
        raise BadInput(f"{path} must define one {base.__name__} class with a {method}() method, but has {len(leaves)}.")
    return leaves[0]


def describe_error(error: BaseException, *, with_type: bool = True) -> str:
    """An error in one line, with its place in the user's file."""
    folders = (f"{STRATEGIES}/", f"{FORECASTERS}/")
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(folders)]
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    kind = f"{type(error).__name__}: " if with_type else ""
    return f"{kind}{' '.join(str(error).split())[:_LONGEST_MESSAGE]}{place}"

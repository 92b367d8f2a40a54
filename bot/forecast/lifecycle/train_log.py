"""A record of what `train` has fitted, so that `predict` can use the newest model."""

from pathlib import Path

from bot.core.files import write_atomically
from bot.core.formats import NewerFormat
from bot.core.workspace import Workspace
from bot.forecast.lifecycle.served_model import SERVED_MODEL_FORMAT, ServedModel

MAX_RECORDS = 200  # for each model name


class TrainLog:
    """One model's records, as a JSON file each. Both methods raise NewerFormat on meeting one of a newer release."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        self._folder = workspace.cache / "trained" / name

    def add(self, model: ServedModel) -> None:
        path = self._folder / f"{model.model_id}.json"
        _read_record(path)  # so as not to overwrite a newer release's
        write_atomically(path, model.to_json(), durable=False)
        oldest_first = sorted(self._folder.glob("*.json"), key=lambda each: each.stat().st_mtime)
        for surplus in oldest_first[:-MAX_RECORDS]:
            surplus.unlink(missing_ok=True)

    def entries(self) -> list[tuple[float, ServedModel]]:
        """A (time, model) pair for each record, in no order. It is the Unix time when `train` last asked for it."""
        return [(path.stat().st_mtime, model) for path in self._folder.glob("*.json") if (model := _read_record(path))]


def _read_record(path: Path) -> ServedModel | None:
    """None if it is missing or damaged."""
    try:
        return ServedModel.from_json(path.read_text())
    except NewerFormat:
        raise NewerFormat(f"{SERVED_MODEL_FORMAT.name}, {path},") from None
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None

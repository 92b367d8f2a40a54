"""A record of what `train` has fitted, so that `predict` can use the newest model."""

from contextlib import suppress

from bot.core.files import write_atomically
from bot.core.workspace import Workspace
from bot.forecast.lifecycle.retraining import ServedModel

MOST_REMEMBERED = 200  # of each model


class TrainLog:
    def __init__(self, workspace: Workspace, name: str) -> None:
        self._folder = workspace.cache / "trained" / name

    def remember(self, model: ServedModel) -> None:
        write_atomically(self._folder / f"{model.model_id}.json", model.to_json(), durable=False)
        for path in sorted(self._folder.glob("*.json"), key=lambda path: path.stat().st_mtime)[:-MOST_REMEMBERED]:
            path.unlink(missing_ok=True)

    def dated(self) -> list[tuple[float, ServedModel]]:
        """Each model, with the Unix time at which it was last asked for."""
        found = []
        for path in self._folder.glob("*.json"):
            with suppress(ValueError, KeyError, TypeError):  # a damaged record is as good as none
                found.append((path.stat().st_mtime, ServedModel.from_json(path.read_text())))
        return found

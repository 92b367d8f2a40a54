"""Where things are in a workspace."""

from dataclasses import dataclass
from pathlib import Path

from bot.core.config import Config, parse_config
from bot.core.errors import BadInput
from bot.core.files import read_text
from bot.core.secrets import Secrets, read_secrets


@dataclass(frozen=True)
class Workspace:
    root: Path

    @property
    def config_file(self) -> Path:
        return self.root / "config" / "bot.toml"

    @property
    def strategies(self) -> Path:
        return self.root / "strategies"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def state(self) -> Path:
        return self.root / "state"

    @property
    def cache(self) -> Path:
        """What can be deleted at any time and is left out of backups."""
        return self.state / "cache"

    def config(self) -> Config:
        if not self.config_file.is_file():
            raise BadInput(f"{self.root} has no config/bot.toml. Run `paperbot init`, or name a workspace with -C.")
        return parse_config(read_text(self.config_file))

    def secrets(self) -> Secrets:
        return read_secrets(self.root / ".env")


def starter_files() -> Path:
    """The folder with the shipped `config/` and `strategies/`: inside the wheel, or the checkout itself."""
    package = Path(__file__).parents[1]
    return package / "starter" if (package / "starter").is_dir() else package.parent

"""The Pythons and platforms that paperbot installs on."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]

# Those that TensorFlow has wheels for, as uv names them. "2_28" is the oldest glibc that the wheels must run on.
PLATFORMS = ("x86_64-manylinux_2_28", "aarch64-manylinux_2_28", "aarch64-apple-darwin", "x86_64-pc-windows-msvc")


def python_versions() -> list[str]:
    """Every version that pyproject.toml's `requires-python` allows, oldest first: "3.11", "3.12" and so on."""
    allowed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["requires-python"]
    bounds = re.fullmatch(r">=3\.(\d+),<3\.(\d+)", allowed)
    if bounds is None:
        raise SystemExit(f'requires-python is "{allowed}". Write it like ">=3.11,<3.15".')
    return [f"3.{minor}" for minor in range(int(bounds[1]), int(bounds[2]))]

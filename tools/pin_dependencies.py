"""Rewrites constraints.txt from pyproject.toml, and checks that every supported system has wheels for it.

Run it with `make constraints`. Existing pins stay where they can, except for the packages named as arguments.
"""

import subprocess
import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from tools.supported import PLATFORMS, ROOT, python_versions

CONSTRAINTS = ROOT / "constraints.txt"
HEADER = "# The tested versions, for every supported Python and platform. Written by `make constraints`.\n"


def resolve(*options: str | Path) -> subprocess.CompletedProcess[str]:
    """Resolves the project with all its extras. uv's header is left out, as it could name a private index."""
    command = [sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", "--all-extras"]
    plain = ["--quiet", "--no-header", "--no-annotate", "--no-python-downloads", "--python", sys.executable]
    return subprocess.run([*command, *plain, *options], cwd=ROOT, capture_output=True, text=True)


def write_pins(draft: Path, upgrades: list[str]) -> None:
    """uv prefers the versions that it finds in its output file, so the draft starts as a copy of today's."""
    draft.write_text(CONSTRAINTS.read_text("utf-8"), "utf-8")
    upgrading = [f"--upgrade-package={name}" for name in upgrades]
    result = resolve("--universal", "--python-version", python_versions()[0], "--output-file", draft, *upgrading)
    if result.returncode:
        raise SystemExit(result.stderr)


def has_wheels(pins: Path, python: str, platform: str) -> bool:
    """Whether the pins install there with no compiler. `--no-config` drops [tool.uv], which pip does not read."""
    system = ["--python-version", python, "--python-platform", platform]
    result = resolve("--no-config", "--only-binary", ":all:", "--constraints", pins, *system)
    print(f"Python {python} on {platform}:", f"failed\n{result.stderr}" if result.returncode else "ok")
    return result.returncode == 0


def main(upgrades: list[str]) -> None:
    with TemporaryDirectory() as folder:
        draft = Path(folder, CONSTRAINTS.name)
        write_pins(draft, upgrades)
        results = [has_wheels(draft, *system) for system in product(python_versions(), PLATFORMS)]
        if not all(results):
            raise SystemExit(f"{CONSTRAINTS.name} is unchanged. Bound or upgrade the packages named above.")
        CONSTRAINTS.write_text(HEADER + draft.read_text("utf-8"), "utf-8")
    print(f"Wrote {CONSTRAINTS.name}.")


if __name__ == "__main__":
    main(sys.argv[1:])

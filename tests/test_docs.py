"""The manual's examples, run as a reader would."""

import re
import shlex
import subprocess
import sys

import pytest
import typer.main

from bot.cli.main import app
from bot.core.config import parse_config
from bot.core.workspace import Workspace, starter_files
from bot.forecast.models.catalog import Catalog
from bot.strategy.loader import find_strategy
from tests.support import make_workspace, paperbot, random_bars

ROOT = starter_files()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    """(the file that the text before it names, language, code)"""
    pattern = r"(?:`([\w/]+\.py)`[^`]*?)?```(\w+)\n(.*?)```"
    return re.findall(pattern, page.read_text(), re.DOTALL)


def commands(code):
    lines = (line.strip() for line in code.replace("\\\n", " ").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("paperbot ")]


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], anchor


def test_every_command_shown_has_those_options():
    shown = [words for page in PAGES for _, _, code in blocks(page) for words in commands(code)]
    assert len(shown) > 20
    for words in shown:
        command, words = typer.main.get_command(app), words[2:] if words[0] == "-C" else words
        while words and words[0] in getattr(command, "commands", {}):
            command, words = command.commands[words[0]], words[1:]
        known = {flag for parameter in command.params for flag in parameter.opts}
        assert command.name != "paperbot"
        assert {word for word in words if word.startswith("--")} <= known, words


def test_every_config_shown_is_accepted(tmp_path):
    (tmp_path / "forecasters").mkdir()
    for name, _, code in (block for page in PAGES for block in blocks(page)):
        if name.startswith("forecasters/"):
            (tmp_path / name).write_text(code)
    shown = [code for page in PAGES for _, language, code in blocks(page) if language == "toml"]
    shipped = (ROOT / "config" / "bot.toml").read_text()
    for text in [*shown, shipped, re.sub(r"^# (?=\[|\w+ = )", "", shipped, flags=re.MULTILINE)]:
        config = parse_config(text)
        assert "ensemble" in Catalog(config, tmp_path / "forecasters").names
        for name in [*config.books.values(), *config.strategies]:
            find_strategy(name, config, Workspace(tmp_path)).build()


@pytest.mark.parametrize("name", ["strategies.md", "alpaca.md"])
def test_the_examples_run(tmp_path, name):
    workspace = make_workspace(tmp_path, random_bars(), strategy="momentum", forecast={"models": []})
    workspace.strategies.mkdir()
    ran = 0
    for path, language, code in blocks(ROOT / "docs" / name):
        if language == "python" and path:
            (tmp_path / path).write_text(code)
        elif language == "python":
            subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
        elif language == "sh":
            ran += len([paperbot(workspace, *words) for words in commands(code)])
    assert ran >= 2

"""Views return plain data, so that any format can render them."""

import ast
from pathlib import Path

import pytest

from bot.review import views

RENDERERS = ("bot.review.text", "bot.review.html", "csv", "html", "json", "jinja2", "markupsafe")


@pytest.mark.parametrize("path", sorted(Path(views.__file__).parent.glob("*.py")), ids=lambda path: path.name)
def test_a_view_imports_no_renderer_and_has_no_format_spec(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not any(f"{node.module}.{each.name}".startswith(RENDERERS) for each in node.names)
        if isinstance(node, ast.Import):
            assert not any(each.name.startswith(RENDERERS) for each in node.names)
        if isinstance(node, ast.FormattedValue):
            assert node.format_spec is None, f"line {node.lineno}"

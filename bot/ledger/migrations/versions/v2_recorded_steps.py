"""A row for each run of a step, halts that stay on record, fill times, and strategy versions with their symbols."""

import ast
import hashlib
import io
import json
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

# The bit of a decision's `reasons` that marks a holding which is no longer in the config.
_REMOVED = 4


def upgrade() -> None:
    for table, old, new in (
        ("books", "basis", "price_snapshot"),
        ("pnl", "rule", "strategy_version"),
        ("rules", "rule", "id"),
        ("decisions", "rule", "strategy_version"),
        ("decisions", "setup", "fingerprint"),
        ("decisions", "traded", "ordered"),
    ):
        op.execute(f"ALTER TABLE {table} RENAME COLUMN {old} TO {new}")
    op.rename_table("rules", "strategy_versions")
    op.add_column("orders", sa.Column("at_close", sa.Boolean(), nullable=False, server_default="0"))
    op.add_column("decisions", sa.Column("fills_at", sa.Text(), nullable=False, server_default="open"))
    op.execute("UPDATE decisions SET fills_at = 'never' WHERE NOT before_open")
    op.execute("ALTER TABLE decisions DROP COLUMN before_open")
    config = (_fact("setup") or {}).get("config", {})
    cost_bps = str(config.get("broker", {}).get("cost_bps", 0))
    op.add_column("decisions", sa.Column("cost_bps", sa.Float(), nullable=False, server_default=cost_bps))
    _add_symbols_to_versions(config.get("symbols", []))
    _keep_lifted_halts()
    _split_steps()


def _add_symbols_to_versions(configured: list[str]) -> None:
    """Revision 1 kept a version's symbols only inside a hash, so they are read from its latest decision."""
    op.add_column("strategy_versions", sa.Column("symbols", sa.JSON(), nullable=False, server_default="[]"))
    latest = "SELECT max(id) FROM decisions GROUP BY strategy_version"
    joined = "decisions JOIN strategy_versions AS versions ON versions.id = strategy_version"
    rows = _run(f"SELECT versions.id, source, settings, arrays FROM {joined} WHERE decisions.id IN ({latest})")
    for version, source, settings, arrays in rows:
        decision = np.load(io.BytesIO(arrays), allow_pickle=False)
        # A decision lists the symbols that its strategy saw, and then any leftovers of earlier configs.
        listed = decision["symbols"].tolist()
        symbols = _proven(listed, version, source, json.loads(settings)) or _likely(decision, configured)
        change = "UPDATE strategy_versions SET symbols = :symbols WHERE id = :id"
        _run(change, symbols=json.dumps(sorted(symbols)), id=version)


def _proven(listed: list[str], version: str, source: str, settings: Any) -> list[str]:
    """The start of `listed` that gives the version's hash. There is none if another Python made that hash."""
    try:
        code = ast.dump(ast.parse(source))
    except SyntaxError:
        return []
    for count in range(len(listed), 0, -1):
        text = json.dumps([code, settings, sorted(listed[:count])], sort_keys=True)
        if hashlib.sha256(text.encode()).hexdigest()[:12] == version:
            return listed[:count]
    return []


def _likely(decision: Any, configured: list[str]) -> list[str]:
    """Leftovers have no weight, and are marked as removed while they are held."""
    symbols: list[str] = decision["symbols"].tolist()
    # With no symbols in the config, a strategy saw those of the price files, in alphabetical order.
    seen = len(configured) or next((n for n in range(1, len(symbols)) if symbols[n] < symbols[n - 1]), len(symbols))
    if not decision["wanted"][seen:].any() and (not configured or set(symbols[:seen]) == set(configured)):
        symbols = symbols[:seen]
    return [symbol for symbol, bits in zip(symbols, decision["reasons"], strict=False) if not bits & _REMOVED]


def _keep_lifted_halts() -> None:
    op.rename_table("halts", "old_halts")
    op.create_table(
        "halts",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("symbol", sa.Text(), nullable=False),
        sa.Column("since", sa.Text(), nullable=False),
        sa.Column("lifted_at", sa.Text()),
    )
    op.execute("INSERT INTO halts (symbol, since) SELECT symbol, since FROM old_halts")
    op.drop_table("old_halts")


def _split_steps() -> None:
    """A finished evening or morning becomes a finished run of each of its steps, all at the time that it ended."""
    finished = _run("SELECT day, step, finished_at FROM steps ORDER BY day, step DESC")
    op.drop_table("steps")
    op.create_table(
        "steps",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("day", sa.Date(), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("step", "book", "fingerprint", "outcome")),
        sa.Column("started_at", sa.Text(), nullable=False),
        sa.Column("ended_at", sa.Text()),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("needs", sa.Text()),
        sa.Column("models", sa.JSON(), nullable=False),
        sa.Column("through", sa.Date()),
    )
    op.create_index("steps_by_day", "steps", ["day", "step", "book"])

    books: dict[str, list[str]] = {}
    for day, name in _run("SELECT DISTINCT pnl.day, name FROM pnl JOIN books ON books.id = book_id ORDER BY book_id"):
        books.setdefault(day, []).append(name)
    runs, evening, closed_day = [], None, _fact("closed_day")
    for day, part, at in finished:
        if part == "evening":
            evening = day
            for step in ("refresh", "settle", "score", "train", "forecast", "decide"):
                names = books.get(day, []) if step in ("settle", "decide") else [""]
                runs += [(day, step, name, "done", at, "") for name in names]
        elif evening:  # a morning always followed the evening whose decisions it traded
            outcome = "market closed" if day == closed_day else "done"
            runs += [(evening, "trade", name, outcome, at, "") for name in books.get(evening, [])]
    if problem := _fact("problem"):
        runs += _unfinished(problem, evening)
    for run in runs:
        columns = "day, step, book, outcome, started_at, ended_at, detail, fingerprint, models"
        op.get_bind().exec_driver_sql(
            f"INSERT INTO steps ({columns}) VALUES (?1, ?2, ?3, ?4, ?5, ?5, ?6, '', '[]')", run
        )
    op.execute("DELETE FROM facts WHERE name IN ('problem', 'closed_day')")


def _unfinished(problem: str, last_evening: str | None) -> list[tuple[str, str, str, str, str, str]]:
    """Revision 1 did not say which step had the problem. It is shown at the start of the cycle until that is run."""
    noted = _run("SELECT day, at FROM events WHERE text = :text ORDER BY id DESC LIMIT 1", text=problem)
    return [(last_evening or day, "refresh", "", "failed", at, problem) for day, at in noted]


def _fact(name: str) -> Any:
    rows = _run("SELECT value FROM facts WHERE name = :name", name=name)
    return json.loads(rows[0][0]) if rows else None


def _run(statement: str, **values: Any) -> Any:
    result = op.get_bind().execute(sa.text(statement), values)
    return result.all() if result.returns_rows else []

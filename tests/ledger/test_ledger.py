import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from bot.core.formats import NewerFormat
from bot.core.workspace import Workspace
from bot.ledger.database import LedgerError
from bot.ledger.ledger import ledger_path, open_ledger
from bot.ledger.queries.journal import Fact
from bot.ledger.schema import REVISION, metadata


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "100% mine?")


def test_the_migrations_build_the_schema(workspace):
    with open_ledger(workspace, create=True) as ledger:
        context = MigrationContext.configure(ledger.database.connection)
        assert context.get_current_revision() == str(REVISION)
        assert compare_metadata(context, metadata) == []


def test_reading_stores_nothing(workspace):
    with open_ledger(workspace) as ledger:
        assert not ledger.books.listed()
    assert not workspace.root.exists()


def test_a_transaction_that_fails_leaves_nothing(workspace):
    with open_ledger(workspace, create=True) as ledger:
        with pytest.raises(ZeroDivisionError), ledger.transaction():
            ledger.journal.set_fact(Fact.BROKER, "half done")
            raise ZeroDivisionError
        assert ledger.journal.fact(Fact.BROKER) is None


def test_a_ledger_from_a_newer_release_is_refused_untouched(workspace):
    with open_ledger(workspace, create=True), closing(sqlite3.connect(ledger_path(workspace))) as raw, raw:
        raw.execute("UPDATE alembic_version SET version_num = '999'")
    before = ledger_path(workspace).read_bytes()
    with pytest.raises(NewerFormat, match="newer paperbot"):
        open_ledger(workspace)
    assert ledger_path(workspace).read_bytes() == before


def test_a_damaged_ledger_names_the_cure(workspace):
    workspace.state.mkdir(parents=True)
    ledger_path(workspace).write_bytes(b"not a database" * 100)
    with pytest.raises(LedgerError, match="restore a backup"):
        open_ledger(workspace)

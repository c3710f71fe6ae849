"""The tables of the second release, and a log whose old queries can be deleted."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    _let_queries_expire()
    _allow_one_bit_terminals()


def _let_queries_expire() -> None:
    """Allow the deletion of queries that are over a day old, and of no other line."""
    queries = sa.text("action = 'query'")
    op.create_index("log_queries", "log", ["time"], sqlite_where=queries, postgresql_where=queries)
    if op.get_bind().dialect.name == "sqlite":
        op.execute("DROP TRIGGER log_no_delete")
        op.execute(
            "CREATE TRIGGER log_no_delete BEFORE DELETE ON log "
            "WHEN old.action != 'query' OR old.time > strftime('%s') - 86400 "
            "BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END"
        )
    else:
        op.execute("DROP TRIGGER log_append_only ON log")
        op.execute(
            "CREATE TRIGGER log_append_only BEFORE UPDATE OR TRUNCATE ON log "
            "EXECUTE FUNCTION log_refuse()"
        )
        op.execute(
            "CREATE TRIGGER log_no_delete BEFORE DELETE ON log FOR EACH ROW "
            "WHEN (old.action != 'query' OR old.time > extract(epoch FROM now()) - 86400) "
            "EXECUTE FUNCTION log_refuse()"
        )


def _allow_one_bit_terminals() -> None:
    """Existing terminals keep their scores, and have no limit by the day."""
    op.add_column("tokens", sa.Column("daily_budget", sa.BigInteger))
    op.add_column(
        "tokens", sa.Column("one_bit", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column("tokens", sa.Column("stopped", sa.BigInteger))
    for name in ("day", "daily_queries"):
        op.add_column("usage", sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
    for table, key, secret in (("sessions", "name", "seeds"), ("comparisons", "nonce", "state")):
        op.create_table(
            table,
            sa.Column(key, sa.LargeBinary, primary_key=True),
            sa.Column("actor", sa.Text, nullable=False),
            sa.Column("time", sa.BigInteger, nullable=False),
            sa.Column(secret, sa.LargeBinary, nullable=False),
        )

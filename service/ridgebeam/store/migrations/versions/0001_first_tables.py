"""Create the registry."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Double, Integer, String

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "models",
        Column("name", String, primary_key=True),
        Column("last_version", BigInteger, nullable=False),
    )
    op.create_table(
        "versions",
        Column("model", String, primary_key=True),
        Column("version", BigInteger, primary_key=True),
        Column("created_at", String, nullable=False),
        Column("follows", BigInteger),
        Column("summary", JSON, nullable=False),
        Column("artifacts", JSON, nullable=False),
    )
    op.create_index("ix_versions_follows", "versions", ["model", "follows"])
    op.create_table(
        "aliases",
        Column("model", String, primary_key=True),
        Column("alias", String, primary_key=True),
        Column("version", BigInteger, nullable=False),
        Column("earlier", JSON, nullable=False),
    )
    op.create_table(
        "jobs",
        Column("id", String, primary_key=True),
        Column("kind", String, nullable=False),
        Column("model", String, nullable=False),
        Column("options", JSON, nullable=False),
        Column("content_type", String),
        Column("input", String),
        Column("status", String, nullable=False, index=True),
        Column("progress", Double, nullable=False),
        Column("stage", String),
        Column("attempts", Integer, nullable=False),
        Column("setbacks", Integer, nullable=False),
        Column("created_at", String, nullable=False, index=True),
        Column("finished_at", String),
        Column("version", BigInteger),
        Column("error", JSON),
    )
    op.create_table(
        "receipts",
        Column("key", String, primary_key=True),
        Column("request", String, nullable=False),
        Column("created_at", String, nullable=False),
        Column("outcome", String, nullable=False),
    )

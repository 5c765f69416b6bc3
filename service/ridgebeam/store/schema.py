"""The registry's tables. A change here needs a migration, and REVISION moves to it."""

from typing import Any

from sqlalchemy import JSON, BigInteger, Column, Double, Index, Integer, MetaData, Row, String, Table

REVISION = "0001"

Record = Row[*tuple[Any, ...]]

metadata = MetaData()

# A row outlives its model's versions, so that a number is never reused.
models = Table(
    "models",
    metadata,
    Column("name", String, primary_key=True),
    Column("last_version", BigInteger, nullable=False),
)

versions = Table(
    "versions",
    metadata,
    Column("model", String, primary_key=True),
    Column("version", BigInteger, primary_key=True),
    Column("created_at", String, nullable=False),
    Column("follows", BigInteger),  # the version whose line of updates this one continues
    Column("summary", JSON, nullable=False),
    Column("artifacts", JSON, nullable=False),  # {part: {"key", "sha256", "bytes"}}
    Index("ix_versions_follows", "model", "follows"),
)

aliases = Table(
    "aliases",
    metadata,
    Column("model", String, primary_key=True),
    Column("alias", String, primary_key=True),
    Column("version", BigInteger, nullable=False),
    Column("earlier", JSON, nullable=False),  # the versions that it meant before, oldest first
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", String, primary_key=True),
    Column("kind", String, nullable=False),
    Column("model", String, nullable=False),
    Column("options", JSON, nullable=False),
    Column("content_type", String),
    Column("input", String),  # the key of its table, until it ends
    Column("status", String, nullable=False, index=True),
    Column("progress", Double, nullable=False),
    Column("stage", String),
    Column("attempts", Integer, nullable=False),  # only the latest attempt may write
    Column("setbacks", Integer, nullable=False),
    Column("created_at", String, nullable=False, index=True),
    Column("finished_at", String),
    Column("version", BigInteger),
    Column("error", JSON),
)

receipts = Table(
    "receipts",
    metadata,
    Column("key", String, primary_key=True),
    Column("request", String, nullable=False),
    Column("created_at", String, nullable=False),
    Column("outcome", String, nullable=False),  # a job's id, or name@version
)

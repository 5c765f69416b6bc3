"""Alembic's entry point. Migrations run inside the caller's transaction, under its write lock."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()

"""Settings, each also an environment variable RIDGEBEAM_<NAME>."""

from pathlib import Path

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

MIB = 1 << 20
GIB = 1 << 30


class Limits(BaseSettings):
    """How large a table or a model may be."""

    model_config = SettingsConfigDict(env_prefix="RIDGEBEAM_", env_ignore_empty=True, frozen=True)

    max_body_bytes: PositiveInt = 8 * GIB
    max_unzipped_bytes: PositiveInt = 32 * GIB
    # JSON, xlsx and UTF-16 text cannot be read in batches, so they have a lower limit, unzipped.
    max_document_bytes: PositiveInt = 256 * MIB
    max_rows: PositiveInt = 1_000_000_000
    max_columns: PositiveInt = 20_000
    max_cell_length: PositiveInt = 100_000
    max_json_depth: PositiveInt = 32
    max_levels: PositiveInt = 50_000
    max_terms: PositiveInt = 100_000
    # A table with more cells than this is read in batches and never held whole.
    max_held_cells: PositiveInt = 16_000_000


class Settings(Limits):
    """How the service runs."""

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    store: Path = Path("model_store")
    workers: PositiveInt = 1
    api_key: SecretStr | None = None
    read_key: SecretStr | None = None
    database_url: SecretStr | None = None
    artifact_url: str | None = None
    dask_scheduler: str | None = Field(None, pattern=r"^((tcp|tls|ws|wss|ucx)://)?[^/]+:\d+$")
    data_root: Path | None = None
    max_requests: PositiveInt = 256
    table_threads: PositiveInt = 4
    fit_workers: PositiveInt = 2
    fit_idle_seconds: PositiveFloat = 30
    fit_niceness: NonNegativeInt = 19
    max_queued_jobs: PositiveInt = 100
    job_lease_seconds: PositiveFloat = 15
    cache_models: PositiveInt = 256
    cache_bytes: PositiveInt = 512 * MIB

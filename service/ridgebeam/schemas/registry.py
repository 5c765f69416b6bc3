"""The answers about stored models, their aliases, and jobs."""

from typing import Literal

from pydantic import Field

from ridgebeam.schemas.answers import Problem
from ridgebeam.schemas.card import Answer, Card, Score
from ridgebeam.schemas.options import Options

JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class PageOptions(Options):
    limit: int = Field(100, ge=1, le=1000, description="The most entries to give.")
    offset: int = Field(0, ge=0, lt=2**31, description="How many entries to pass over.")


class Page(Answer):
    total: int
    limit: int
    offset: int


class Stored(Answer):
    model: str
    version: int


class Alias(Stored):
    alias: str
    previous: int | None = Field(description="The version that it meant before: where a rollback goes.")


class VersionSummary(Stored):
    created_at: str
    parent: int | None
    aliases: list[str]
    target: str
    rows: int
    method: str
    basis: str | None
    train: Score
    test: Score | None


class VersionList(Page):
    """Newest first."""

    model: str
    aliases: list[Alias]
    versions: list[VersionSummary]


class ModelSummary(VersionSummary):
    """The version that the bare name means, with all the model's aliases."""

    aliases: dict[str, int]  # type: ignore[assignment]
    latest: int
    versions: int = Field(description="How many versions are stored.")


class ModelList(Page):
    """By name."""

    models: list[ModelSummary]


class Deleted(Answer):
    model: str
    versions: list[int]


class Accepted(Answer):
    job: str


class Job(Accepted):
    kind: Literal["fit", "update"]
    model: str
    status: JobStatus
    progress: float = Field(description="From 0 to 1.")
    stage: str | None
    attempts: int
    created_at: str
    finished_at: str | None
    result: Card | Stored | None = Field(
        description="The new card. Only its name and number in a list, or once that version is deleted.",
        union_mode="left_to_right",
    )
    error: Problem | None


class JobList(Page):
    """Newest first."""

    jobs: list[Job]

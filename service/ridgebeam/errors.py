"""Every error that Ridgebeam raises on purpose.

RidgebeamError
├── Unauthorized   401  no key, or a wrong one
├── Forbidden      403  a write with the read key, or a cross-site request
├── NotFound       404  no such model, version, alias or job
├── Conflict       409  the store's state forbids it
├── TooLarge       413  past a size limit
├── InvalidInput   422  a bad table or option
├── Busy           429  try again later
└── Unavailable    503  the store, a worker or the server cannot do it now
"""

from typing import Any, ClassVar


class RidgebeamError(Exception):
    """A cause with a stable `code`. `row` counts data rows from 0, `line` a file's lines from 1."""

    status: ClassVar[int] = 500

    def __init__(
        self,
        code: str,
        detail: str,
        row: int | None = None,
        column: str | None = None,
        line: int | None = None,
    ) -> None:
        super().__init__(code, detail, row, column, line)
        self.code, self.detail, self.row, self.column, self.line = code, detail, row, column, line

    def __str__(self) -> str:
        return self.detail

    def problem(self) -> dict[str, Any]:
        """The error as an RFC 9457 problem."""
        title = self.code.replace("_", " ").capitalize()
        where = {"row": self.row, "column": self.column, "line": self.line}
        kind = {"type": f"urn:ridgebeam:problem:{self.code}", "title": title}
        problem = kind | {"status": self.status, "code": self.code, "detail": self.detail}
        return problem | {key: value for key, value in where.items() if value is not None}

    @staticmethod
    def from_problem(problem: dict[str, Any]) -> RidgebeamError:
        kinds = {kind.status: kind for kind in RidgebeamError.__subclasses__()}
        kind = kinds.get(problem["status"], RidgebeamError)
        return kind(problem["code"], problem["detail"], *map(problem.get, ("row", "column", "line")))


class Unauthorized(RidgebeamError):
    status = 401


class Forbidden(RidgebeamError):
    status = 403


class NotFound(RidgebeamError):
    status = 404


class Conflict(RidgebeamError):
    status = 409


class TooLarge(RidgebeamError):
    status = 413


class InvalidInput(RidgebeamError):
    status = 422


class Busy(RidgebeamError):
    status = 429


class Unavailable(RidgebeamError):
    status = 503

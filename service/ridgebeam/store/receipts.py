"""What each Idempotency-Key led to, so that a retried write is not done twice."""

import hashlib
import json
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from ridgebeam.errors import Conflict, InvalidInput
from ridgebeam.store.database import timestamp
from ridgebeam.store.schema import receipts


@dataclass(frozen=True)
class Receipt:
    key: str
    request: str  # a digest of all that was asked

    @classmethod
    def of(cls, key: str | None, action: str, options: Any, body: bytes | Path) -> Receipt | None:
        if key is None:
            return None
        if not (0 < len(key) <= 255 and key.isprintable()):
            raise InvalidInput("invalid_key", "An Idempotency-Key has 1 to 255 printable characters.")
        with body.open("rb") if isinstance(body, Path) else BytesIO(body) as file:
            request = [action, options, hashlib.file_digest(file, "sha256").hexdigest()]
        return cls(key, hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest())

    def outcome(self, db: Connection) -> str | None:
        """What this request led to before, if it was made before."""
        row = db.execute(receipts.select().filter_by(key=self.key)).first()
        if row and row.request != self.request:
            detail = "This Idempotency-Key was used for a different request. Send a new key."
            raise Conflict("idempotency_key_reused", detail)
        return row.outcome if row else None

    def record(self, db: Connection, outcome: str) -> None:
        db.execute(receipts.insert(), {**vars(self), "created_at": timestamp(), "outcome": outcome})

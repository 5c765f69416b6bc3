"""Predictions and their explanations, and the shapes in which they are answered."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from ridgebeam.core.arrays import Floats
from ridgebeam.errors import RidgebeamError
from ridgebeam.modeling.notices import Notice, merge_notices


class Prediction(msgspec.Struct):
    heading: dict[str, Any]  # the model's name and version
    values: Floats | list[str | None]  # NaN, or None among labels, for a skipped row
    lower: Floats | None
    upper: Floats | None
    id_name: str | None
    ids: pa.Array[Any] | None
    errors: list[RidgebeamError] | None  # None unless bad rows are skipped
    warnings: list[Notice]
    first_row: int

    @staticmethod
    def join(batches: Sequence[Prediction]) -> Prediction:
        def joined(field: str) -> Any:
            pieces = [getattr(batch, field) for batch in batches]
            if isinstance(pieces[0], list):
                return [item for piece in pieces for item in piece]
            if isinstance(pieces[0], np.ndarray):
                return np.concatenate(pieces)
            return None if pieces[0] is None else pa.concat_arrays(pieces)

        fields = {field: joined(field) for field in ("values", "lower", "upper", "ids", "errors")}
        return msgspec.structs.replace(batches[0], **fields, warnings=merge_notices(joined("warnings")))

    def answer(self) -> dict[str, Any]:
        answer = {**self.heading, "predictions": self._listed(self.values)}
        if self.lower is not None and self.upper is not None:
            answer["lower"], answer["upper"] = self._listed(self.lower), self._listed(self.upper)
        if (ids := self.ids) is not None:
            answer["ids"] = (ids.cast(pa.string()) if pa.types.is_temporal(ids.type) else ids).to_pylist()
        if self.errors is not None:
            answer["errors"] = [error.problem() for error in self.errors]
        answer["warnings"] = self.warnings
        return answer

    def _listed(self, values: Floats | list[str | None]) -> list[Any]:
        listed: list[Any] = values if isinstance(values, list) else values.tolist()
        for error in self.errors or ():
            listed[(error.row or 0) - self.first_row] = None
        return listed

    def columns(self) -> dict[str, Any]:
        """As a table. The id comes first, under its own name unless one of ours has it."""
        columns: dict[str, Any] = self._figures()
        if self.errors is not None:
            reasons = {error.row: error.detail for error in self.errors}
            columns["error"] = [reasons.get(self.first_row + row) for row in range(len(self.values))]
        if self.id_name is None:
            return columns
        return {"id" if self.id_name in columns else self.id_name: self.ids, **columns}

    def _figures(self) -> dict[str, Any]:
        bounds = {} if self.lower is None else {"lower": self.lower, "upper": self.upper}
        return {"prediction": self.values, **bounds}


class Explanation(Prediction):
    scale: str
    baseline: float
    names: list[str]
    contributions: Floats  # (rows, names); NaN for a skipped row

    def answer(self) -> dict[str, Any]:
        answer, names = super().answer(), self.names
        rows = [
            {"prediction": value, "contributions": None if value is None else dict(zip(names, parts))}  # noqa: B905
            for value, parts in zip(answer.pop("predictions"), self.contributions.tolist(), strict=True)
        ]
        return {**self.heading, "scale": self.scale, "baseline": self.baseline, "rows": rows, **answer}

    def _figures(self) -> dict[str, Any]:
        rows = len(self.values)
        shared = {"scale": pa.repeat(self.scale, rows), "baseline": np.full(rows, self.baseline)}
        parts = zip(self.names, self.contributions.T, strict=True)
        return super()._figures() | shared | {f"{name}_contribution": own for name, own in parts}

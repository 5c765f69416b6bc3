"""Training rows that a model keeps, to show as comparables."""

import msgspec
import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.modeling.sample import Sample
from ridgebeam.tables.table import Table, name_key


class KeptRows(msgspec.Struct, frozen=True):
    values: Floats
    target: Floats
    notes: dict[str, list[str | None]]  # ids and free text, such as an address, that tell the rows apart

    @classmethod
    def of(cls, rows: Sample, table: Table, noted: list[str]) -> KeptRows:
        values, missing = rows.inputs
        present, notes = set(map(name_key, table.names)), {}
        for name in noted:
            cells = table.cells(name).to_pylist() if name_key(name) in present else [None] * table.rows
            own = (cells[row] for row in rows.places.tolist())
            notes[name] = [None if cell is None else str(cell).strip() for cell in own]
        as_given = values.copy() if missing is None else np.where(missing, np.nan, values)
        return cls(as_given, rows.target.copy(), notes)

    def joined(self, other: KeptRows) -> KeptRows:
        notes = {name: cells + other.notes[name] for name, cells in self.notes.items()}
        return KeptRows(np.vstack([self.values, other.values]), np.append(self.target, other.target), notes)

"""How a table's rows are split into folds and test rows, before anything is chosen."""

from typing import Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from ridgebeam.core.arrays import Floats, Hashes, Ints
from ridgebeam.core.hashing import hash_rows
from ridgebeam.core.splits import hashed_parts, link_rows, shuffled_parts, time_cuts
from ridgebeam.errors import InvalidInput
from ridgebeam.modeling.rows.labelled import Labelled
from ridgebeam.modeling.rows.scan import Scan
from ridgebeam.schemas.options import FitOptions

Scheme = Literal["folds", "loo", "holdout", "given", "time"]
FOLDS, MOST_FOLDS = 5, 5000
TEST_SHARE, ROWS_FOR_A_TEST = 0.2, 50


class Splitter(msgspec.Struct, frozen=True):
    scheme: Scheme
    count: int  # development parts; the test part is numbered `count`
    test_share: float
    seed: int
    copies_linked: bool  # whether identical rows are one observation
    link: int = 0  # which of `Labelled.links` splits a table in batches: the one that repeats most
    folds: Floats | None = None  # the values of fold_column, ascending
    cuts: Floats | None = None  # under `time`, when each part after the first begins

    @classmethod
    def plan(cls, scan: Scan, copies: bool, options: FitOptions) -> Splitter:
        """`copies` says whether any two rows are identical."""
        rows, total = scan.rows, scan.size
        share = TEST_SHARE * (total >= ROWS_FOR_A_TEST) if options.test_size is None else options.test_size
        linked = options.group is None and not (copies and _repeats_are_ordinary(rows))
        count = options.cv if isinstance(options.cv, int) else FOLDS
        scheme: Scheme = "folds" if isinstance(options.cv, int) else options.cv
        splitter = cls(scheme, count, share, options.seed, linked)
        links = map(np.concatenate, zip(*scan.links, strict=True))
        repeats = [len(own) - len(np.unique(own)) for own in links]
        if options.group or repeats:
            link = 1 if options.group else int(np.argmax([repeats[0] * linked, *repeats[1:]]))
            splitter = replace(splitter, link=link)
        if options.fold_column and rows.order is not None:
            folds = np.unique(rows.order)
            splitter = replace(splitter, scheme="given", count=len(folds), folds=folds)
        elif options.time and options.cv != "holdout":  # the first stretch is never scored
            splitter = replace(splitter, scheme="time", count=count + 1)
        if splitter.count > MOST_FOLDS:
            detail = f"{splitter.count:,} folds pass the limit of {MOST_FOLDS:,}. For one a row, use cv=loo."
            raise InvalidInput("too_many_folds", detail)
        if options.time and rows.order is not None:
            return replace(splitter, cuts=time_cuts(rows.order, splitter.count, share))
        return splitter

    def groups(self, hashes: Hashes | None, keys: Floats) -> Ints:
        """Number the sets of rows that must stay together. Rows known to be distinct need no hashes."""
        copies = [hashes] if self.copies_linked and hashes is not None else []
        return link_rows(len(keys), [*keys.T, *copies])

    def by_position(self, rows: Labelled, groups: Ints) -> Ints:
        """For a table in memory. Values play no part, so a column's unit cannot change the split."""
        return self._unless_ordered(rows, shuffled_parts(groups, self.count, self.test_share, self.seed))

    def by_content(self, rows: Labelled) -> Ints:
        """For a table in batches, where no row can look for its copies: one of its hashes decides."""
        keys = rows.hashes if self.copies_linked else rows.places.astype(np.uint64)
        if 0 < self.link <= rows.keys.shape[1]:
            keys = rows.links()[self.link]
        return self._unless_ordered(rows, hashed_parts(keys, self.count, self.test_share, self.seed))

    def _unless_ordered(self, rows: Labelled, parts: Ints) -> Ints:
        """The time or fold column, if there is one, has the last word."""
        if self.cuts is not None and rows.order is not None:
            return self.cuts.searchsorted(rows.order, side="right")
        if self.folds is None or rows.order is None:
            return parts
        given = self.folds.searchsorted(rows.order).clip(max=self.count - 1)
        if (strange := self.folds[given] != rows.order).any():
            row = int(rows.places[strange.argmax()])
            raise InvalidInput("unknown_fold", f"Row {row} is in a fold that the fit did not plan for.", row)
        return np.where(parts == self.count, parts, given)

    def check(self, parts: Ints, options: FitOptions) -> None:
        """Refuse a split that was asked for and that these rows cannot give."""
        *folds, test = np.bincount(parts, minlength=self.count + 1).tolist()
        filled = len(folds) - folds.count(0)
        needed = 2 if self.scheme != "folds" and self.scheme != "time" else self.count
        if not filled or (options.test_size and not test):
            fault = f"test_size={self.test_share:g} leaves no {'test' if filled else 'training'} rows"
        elif filled < needed and options.model_fields_set & {"cv", "fold_column"}:
            fault = f"Validation needs {needed} parts, and the rows make only {filled}"
        else:
            return
        note = "Identical rows, and rows that share an id, a group or a time, count as one."
        raise InvalidInput("too_few_rows", f"{fault}. {note}")


def _repeats_are_ordinary(rows: Labelled) -> bool:
    """Whether rows repeat because the columns have few values: the same inputs come with several targets.

    Holding out all the copies of such a row would hide part of the truth from the fit.
    """
    ordered = np.sort(rows.hashes)
    distinct = 1 + np.count_nonzero(ordered[1:] != ordered[:-1])
    return bool(2 * distinct < len(ordered) and 1.5 * len(np.unique(hash_rows(rows.values))) <= distinct)

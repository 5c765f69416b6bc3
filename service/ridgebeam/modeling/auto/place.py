"""Finding the coordinates, and choosing the nodes of the surface over them."""

import difflib
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.sparse import csr_array

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.errors import InvalidInput
from ridgebeam.features.curves import Curve
from ridgebeam.features.surface import Grids, Surface
from ridgebeam.modeling.auto.parts import Part, largest
from ridgebeam.modeling.auto.penalty import Traits
from ridgebeam.modeling.sample import Sample
from ridgebeam.schemas.options import FitOptions
from ridgebeam.tables.table import find_column

_DEPTHS = 13
_BROAD, _NODES = 300, 1500  # the most nodes in the pilot's surface, and in the full one
_SLOPES, _SLOPE_NODES = 6, 400
# For each coordinate: its option, its bound in degrees, its short names, and its names on a projected map.
_COORDINATES = (
    ("latitude", 90, {"lat", "lati", "latitud", "breitengrad"}, {"northing", "ycoord", "ycoordinate"}),
    ("longitude", 360, {"lon", "long", "lng", "longi", "längengrad"}, {"easting", "xcoord", "xcoordinate"}),
)


def find_coordinates(sample: Sample, options: FitOptions) -> tuple[int, int] | None:
    """The latitude and longitude columns: as given, else by name, else by values that look like a region."""
    names = [column.name for column in sample.columns]
    numbers = [at for at, column in enumerate(sample.columns) if column.type == "number"]
    low, middle, high = np.quantile(sample.thinned(5000).inputs.values, [0.02, 0.5, 0.98], axis=0)
    size, span = np.maximum(-low, high), high - low
    regional = [at for at in numbers if 0 < span[at] < 15 and abs(middle[at]) > max(3 * span[at], 15)]
    regional = [at for at in regional if len(np.unique(sample.inputs.values[:, at])) > 100]
    found = []
    for option, bound, short, projected in _COORDINATES:
        if given := getattr(options, option):
            named = [find_column(names, given, option)]
            if named[0] not in numbers:
                raise InvalidInput("invalid_option", f"The {option} column {given!r} does not hold numbers.")
        else:
            named = [
                at
                for at in numbers
                if re.sub(r"[\W_]", "", names[at].lower()) in projected
                or (size[at] <= bound and _is_named(names[at], option, short))
            ]
        found.append((named, [at for at in regional if size[at] <= min(bound, 180)]))
    (north, maybe_north), (east, maybe_east) = found
    for pair in itertools.product(north or maybe_north, east or maybe_east):
        if pair[0] != pair[1] and ((north and east) or span[pair[0]] / 3 < span[pair[1]] < 3 * span[pair[0]]):
            return pair
    return None


def _is_named(name: str, full: str, short: set[str]) -> bool:
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    alike = [word for word in words if word[0] == "l"]  # "altitude" is one slip from "latitude"
    return bool(short.intersection(words) or difflib.get_close_matches(full, alike, 1, 0.8))


class Nodes(NamedTuple):
    """Every node that some row stands near: the candidates for a surface."""

    grids: Grids
    keys: Floats
    heights: csr_array  # (n, nodes)
    support: Floats  # the sum of each node's squared heights

    @classmethod
    def around(cls, sample: Sample, coordinates: tuple[int, int]) -> Nodes:
        places = sample.inputs.values[:, coordinates]
        centre = np.median(places, axis=0)
        # A degree of longitude shortens towards the poles.
        units = np.array([1, np.cos(np.radians(centre[0])) if abs(centre[0]) < 85 else 1])
        distances = np.hypot(*((places - centre) * units).T)
        radius = np.quantile(distances, 0.75) or distances.max() or 1.0
        spacing = max(radius, np.quantile(distances, 0.98) / 16) / units
        grids = Grids(np.array(coordinates), centre, spacing, _DEPTHS)
        keys, heights = grids.tents(sample.inputs)
        nodes, place = np.unique(keys.T, return_inverse=True)
        entries = heights.T.ravel(), place.ravel(), len(keys) * np.arange(len(places) + 1)
        matrix = csr_array(entries, (len(places), len(nodes)))
        return cls(grids, nodes, matrix, (matrix * matrix).sum(axis=0))

    @property
    def rows(self) -> int:
        return int(self.heights.shape[0])

    def _promise(self, fade: float) -> Floats:
        """Each node's likely ratio of signal to noise, given that finer detail is fainter."""
        return np.asarray(0.3 * self.support * np.exp(-fade * (Grids.depth_of(self.keys) - 5)))

    def _broad(self) -> Ints:
        return largest(self._promise(0.4), min(_BROAD, self.rows // 4))

    def coarse_surface(self) -> Part:
        nodes = self._broad()
        return self._part(nodes, np.full(len(nodes), -1), [])

    def fine_surface(self, pulls: Floats, factors: Sequence[Curve], strengths: Floats) -> Part:
        """The broad nodes, the others that best explain the residuals, and slopes that vary by place."""
        promise = self._promise(0.4)
        gains = (promise / (1 + promise) * (pulls @ self.heights)) ** 2 / (self.support + 1e-9)
        gains[self._broad()] = np.inf
        plain = largest(gains, min(_NODES, self.rows * 2 // 5))

        others = [own for own in factors if own.column not in self.grids.columns][:_SLOPES]
        slopes = [replace(own, shapes=own.shapes[:, :1]) for own in others]
        promise, count = self._promise(0.2), min(_SLOPE_NODES, self.rows // 8 + 1)
        likely = largest(promise, count)
        claims = np.outer(strengths[[own.column for own in slopes]], promise[likely])
        slope, node = np.divmod(largest(claims.ravel(), count), len(likely))
        return self._part(np.r_[plain, likely[node]], np.r_[np.full(len(plain), -1), slope], slopes)

    def _part(self, nodes: Ints, scaled_by: Ints, slopes: Sequence[Curve]) -> Part:
        depths = Grids.depth_of(self.keys[nodes])
        traits: list[Traits] = [
            {"surface": 1, f"depth:{depth}": 1}
            if slope < 0
            else {"local slopes": 1, f"depth:slope {depth}": 1, f"own:slope {slope}": 1}
            for depth, slope in zip(depths.tolist(), scaled_by.tolist(), strict=True)
        ]
        grids = replace(self.grids, depths=int(depths.max(initial=0)) + 1)
        return Part(Surface(grids, list(slopes), self.keys[nodes], scaled_by), traits)

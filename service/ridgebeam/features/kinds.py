"""Every kind of block that a stored model may hold."""

from typing import TYPE_CHECKING

from ridgebeam.features.block import Block
from ridgebeam.features.curves import Curves
from ridgebeam.features.gaps import Gaps
from ridgebeam.features.levels import Levels
from ridgebeam.features.polynomial import Polynomial
from ridgebeam.features.products import Products
from ridgebeam.features.surface import Surface
from ridgebeam.features.terms import Expressions

if TYPE_CHECKING:
    AnyBlock = Block
else:
    AnyBlock = Curves | Expressions | Gaps | Levels | Polynomial | Products | Surface

"""A table's rows, encoded on demand."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dapgc.encoding import encode_table
from dapgc.model.features import Feature
from dapgc.model.schema import Schema
from dapgc.search.kernel.accumulate import pad
from dapgc.search.kernel.rows import Rows
from dapgc.table.types import Table


@dataclass(frozen=True)
class EncodedTable:
    table: Table
    weights: NDArray[np.float32]
    schema: Schema
    features: tuple[Feature, ...]

    def rows(self, chosen: NDArray[np.intp] | None = None, boosts: NDArray | float = 1.0) -> Rows:
        codes = pad(encode_table(self.schema, self.features, self.table, chosen))
        which = slice(None) if chosen is None else chosen
        return Rows(codes, self.table.classes[which], self.weights[which] * boosts)

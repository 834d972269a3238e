"""Windows that hold every byte, so that C with `uint8` inputs reads them as codes and scales nothing."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from dapgc.encoding.scaling import over_every_byte
from dapgc.errors import DapgcError
from dapgc.lowering import size_in_bytes
from dapgc.model import Model
from dapgc.model.features import Feature
from dapgc.model.validity import check_model
from dapgc.table.types import Table


def with_byte_windows(model: Model, tables: Sequence[Table]) -> Model:
    """No row of the tables changes its codes, so every score stands. Larger inputs are no longer clamped.

    It comes after the search, which judges a feature's scale by its largest code. The model is left as it is
    if a sum could then overflow, or a graph would grow.
    """

    def widened(feature: Feature) -> Feature:
        columns = [np.asarray(table.columns[feature.slot]) for table in tables]
        return over_every_byte(feature, model.schema.slots[feature.slot], columns)

    wide = replace(model, features=tuple(map(widened, model.features)))
    try:
        check_model(wide)
    except DapgcError:
        return model
    graphs = (point.graph for point in model.front)
    grows = any(size_in_bytes(each, wide.features) > size_in_bytes(each, model.features) for each in graphs)
    return model if grows else wide

"""From a trained graph to what back ends print: the simplified plan, its compact table and probabilities."""

from dapgc.lowering.layout import size_in_bytes
from dapgc.lowering.measure_table import size_of
from dapgc.lowering.plan import Plan, lower
from dapgc.lowering.probability import probabilities, row_probabilities

__all__ = ["Plan", "lower", "probabilities", "row_probabilities", "size_in_bytes", "size_of"]

"""From raw columns to the codes that programs read."""

from dapgc.encoding.codes import encode, encode_table, to_integers
from dapgc.encoding.fitting import fit_default, fit_measures, fit_min_max

__all__ = ["encode", "encode_table", "fit_default", "fit_measures", "fit_min_max", "to_integers"]

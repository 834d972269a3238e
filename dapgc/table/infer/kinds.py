"""Telling numbers with a few faulty cells from categories."""

import numpy as np
import polars as pl

from dapgc.table.columns import Texts
from dapgc.table.text.numbers import NumberFormat

# What stands around the digits of "12 kg", "$3.50" or "45%".
_NUMBER_WITH_UNIT = r"^[-+(]?([$€£¥₹]?) ?[-+]?\d[\d.,\s]*?\s*([^\d.,\s][^\d]{0,7}\d?)?$"
# The last of a few levels: "5more", "3+", ">4" or "6 or more".
_OPEN_ENDED = r"(?i)^([<>≤≥]=? ?\d+|\d+ ?(\+|(or |and )?(more|plus|over|less|up)))$"


def are_faulty_numbers(texts: Texts, number_format: NumberFormat) -> bool:
    """Whether a column with cells that are not numbers was meant to be numbers all the same."""
    if not any(char.isdigit() for text in texts.values.head(1000) for char in text):
        return False
    numbers, bad = number_format.parse(texts.values)
    good = ~np.isnan(numbers)
    good_cells, bad_cells = int(texts.counts[good].sum()), int(texts.counts[bad].sum())
    share = bad_cells / max(good_cells + bad_cells, 1)
    fractional = bool((numbers > np.floor(numbers)).any())
    measured = fractional or bool(good.sum() > 12)
    others = texts.values.gather(bad[:1000])
    if not measured and bad_cells > 2 * len(bad) and others.str.contains(_OPEN_ENDED).all():
        return False
    if share <= (0.5 if fractional else 0.15) or bad_cells <= min(2, good_cells):
        return True
    if len(bad) <= 5 and (share <= 0.2 or (measured and np.count_nonzero(good) > len(bad))):
        return True
    if any(10 * len(NumberFormat(mark).parse(others)[1]) < len(others) for mark in ".,"):
        return True
    parts = others.str.extract_groups(_NUMBER_WITH_UNIT).struct.unnest()
    units = parts.select(pl.concat_str(pl.all(), ignore_nulls=True)).to_series()
    units = units.filter(units != "")
    # A few values such as "36 months" are categories.
    return 10 * len(units) >= 9 * len(others) and units.n_unique() <= 3 and (measured or len(bad) > 10)

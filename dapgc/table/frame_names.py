"""The column names of a frame of any library. Asking about an array imports nothing."""

from typing import Any


def column_names(X: Any) -> list[Any] | None:
    """The names as the frame has them, so pandas' may be numbers. None for anything that is not a frame."""
    if hasattr(X, "iloc"):
        return list(X.columns) if X.ndim == 2 else None
    if hasattr(X, "collect_schema"):
        return X.collect_schema().names()
    if is_arrow_table(X):
        # Converting would use up a stream, so pyarrow is asked itself.
        if isinstance(names := getattr(getattr(X, "schema", None), "names", None), list):
            return names
        from dapgc.table.frames import from_arrow

        return from_arrow(X).columns
    return list(X.__dataframe__().column_names()) if hasattr(X, "__dataframe__") else None


def is_arrow_table(X: Any) -> bool:
    """pandas, polars and single columns can export Arrow too."""
    return hasattr(X, "__arrow_c_stream__") and not hasattr(X, "iloc") and not hasattr(X, "null_count")

"""Rows in and results out: data files as people save them."""

from chainflow.data.reading import Data, open_data, read_rows

__all__ = ["Data", "open_data", "read_rows"]

"""The one reader and writer behind every `mf` command.

    file ─open_source─▶ chunks of raw fields ─survey─▶ Sheet ─write_table─▶ file

A file is read whole or streamed by the same steps, so both ways give its columns the same types.
"""

from .reading import read_table
from .sheet import Sheet
from .writing import check_writable, write_table

__all__ = ["Sheet", "check_writable", "read_table", "write_table"]

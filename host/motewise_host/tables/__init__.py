"""Users' tables, for every command: `read_table` for all at once, `stream_table` in batches.

    table = read_table(options, motes=True, times=True, max_features=8)
    table.report()                        # the choices made and the rows skipped, on stderr
    table.values[table.complete]          # float64, a row per data row, NaN where missing

`options` is a `motewise_host.options.TableOptions`. Bad input raises InputError.

A file is decoded in `blocks`, its `layout` is read off the first one, `columns` gives each column
its role, and `scan` has DuckDB parse block after block.
"""

from motewise_host.tables.table import Table, TableStream, read_table, stream_table

__all__ = ["Table", "TableStream", "read_table", "stream_table"]

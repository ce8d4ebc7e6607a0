"""Users' tables, for every command: `table.read_table` for all at once, or a `TableStream`.

A `source` is decoded in `blocks`, its `layout` is read off the first one, `columns` gives each
column its role, and `scan` has DuckDB parse block after block. Bad input raises InputError.
"""

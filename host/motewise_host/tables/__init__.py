"""Users' tables, for every command: `table.read_table` for all at once, or a `TableStream`.

A `source` becomes `blocks` of delimited text, from a `workbook` or from `records` if need be. Its
`layout` is read off the first block, `roles` says which column is which, and `scan` has DuckDB
parse block after block. `times` and `chronology` give each row its moment. Bad input raises
InputError.
"""

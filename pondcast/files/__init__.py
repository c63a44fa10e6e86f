"""CSV files and workbooks to readings, and readings to CSV.

The stages, in order: `sheets` opens a file and `tokenizer` splits it into cells. `scanner` finds each `header`,
and `layout` assigns its columns. `table_parser` converts the rows to readings, which `external_sort` sorts on
disk. `contents` yields them once the whole file is validated.
"""

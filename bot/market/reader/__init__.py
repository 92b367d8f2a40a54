"""Daily bars from text files, as websites, spreadsheets and people save them.

`price_file.PriceFile` is the way in. It reads a file in three steps:

1. `layout` finds the separator and the header, and which column holds what. `header_names` knows the names of columns.
2. `columns` turns the rows into arrays. A plain CSV takes a fast path through Arrow. Any other file is read as text by
   pandas, and its cells go to `dates` and `numbers`.
3. The rows are split by symbol, each into a `SymbolHistory`.

The order of day and month, and the decimal mark, are worked out from the whole file. Where it does not settle them, the
reader refuses to guess, and asks for an option of `file_format.FileFormat`. That is why it parses cells itself: Babel,
dateutil and pandas must be told the locale, or else guess cell by cell.
"""

"""Parsing of tables in delimited text or workbooks.

`delimited` tokenizes the text. `inference` lists the rules that interpret it, and `edge_list` or
`matrix` builds the graph from their decisions. `sequences` reads event logs.
"""

lazy import pandas as pd

from graphwalks.io.read_context import ReadContext
from graphwalks.io.source import File, load_source
lazy from graphwalks.io.tables.cells import build_text_frame, open_log_table
lazy from graphwalks.io.tables.delimited import load_table_text


def read_table(
    path: File,
    *,
    encoding: str = "utf-8",
    header: bool = True,
    delimiter: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, xlsx or Parquet table with every cell as a string.

    Titles above the header, comments, blank rows and blank columns are dropped. An empty cell is
    ``""``, and nothing is converted: ``007`` and ``NA`` stay as they are. The index holds the
    line of each row. In a table of one column, a blank line among the rows is an empty cell.

    Parameters
    ----------
    path
        A path or an open file.
    header
        Whether the first row names the columns; if not, they are named "1", "2", ...
    encoding, delimiter, sheet
        As for `read`.

    Returns
    -------
    pandas.DataFrame
        The cells, indexed by line number.

    Examples
    --------
    >>> import io
    >>> read_table(io.StringIO("Visits in May\\n\\nid;page\\n007;home\\n")).to_dict("list")
    {'id': ['007'], 'page': ['home']}
    """
    context = ReadContext(load_source(path), encoding=encoding, delimiter=delimiter, sheet=sheet)
    return build_text_frame(open_log_table(context, load_table_text(context)), header)

"""Tables in, labelled results out.

`frames` reads and makes pandas and polars objects. `axes` finds which axes a text ties together,
`labels` checks their `agreement` and passes their labels on to the variables, and `calls` does that
around a public call. `encoding` turns a table with categorical columns into a design matrix.
"""

from proxdsl.tables.calls import check_point, on_host, unlabel, with_tables
from proxdsl.tables.encoding import Design, design
from proxdsl.tables.frames import Labels, labelled, labels_in
from proxdsl.tables.labels import ties_of

__all__ = [
    "Design",
    "Labels",
    "check_point",
    "design",
    "labelled",
    "labels_in",
    "on_host",
    "ties_of",
    "unlabel",
    "with_tables",
]

"""Text to tree.

The `scanner` cuts the text into tokens, the `parser` runs them through the grammar, and the
`builder` makes the nodes of the `tree`. `mistakes` explains text that doesn't fit, and `limits`
refuses text that is too large.
"""

from proxdsl.syntax.parser import parse
from proxdsl.syntax.tree import (
    Call,
    Constraint,
    Declaration,
    Index,
    List,
    Literal,
    Name,
    Negate,
    Node,
    Norm,
    Number,
    Power,
    Product,
    Program,
    Slice,
    Sum,
    Transpose,
    children,
)

__all__ = [
    "Call",
    "Constraint",
    "Declaration",
    "Index",
    "List",
    "Literal",
    "Name",
    "Negate",
    "Node",
    "Norm",
    "Number",
    "Power",
    "Product",
    "Program",
    "Slice",
    "Sum",
    "Transpose",
    "children",
    "parse",
]

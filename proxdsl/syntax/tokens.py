"""Tokens, and the classes of token that the scanner and the error messages both reason about."""

from __future__ import annotations

from typing import NamedTuple

from proxdsl.errors import Span

END = "$END"  # lark's name for the end of the text

OPENER_OF = {"RPAR": "LPAR", "RSQB": "LSQB", "CLOSING_BARS": "BARS"}
OPENERS = frozenset(OPENER_OF.values())
WORDS = frozenset({"NAME", "NUMBER", "STRING", "CONSTANT"})
STARTS_OPERAND = WORDS | OPENERS
ENDS_OPERAND = WORDS | {"TRANSPOSE", *OPENER_OF}
OPERATORS = frozenset({"SIGN", "TIMES", "POWER", "COMPARISON"})
KEYWORDS = frozenset({"SENSE", "OVER", "SUBJECT_TO"})


class Token(NamedTuple):
    """`kind` is the name of a terminal of the grammar."""

    kind: str
    span: Span

    def __str__(self) -> str:
        """The token's text, cut to a length that fits in a message."""
        text = str(self.span)
        return text if len(text) <= 40 else text[:40] + "..."


def cover(first: Span, last: Span) -> Span:
    """From the start of `first` to the end of `last`."""
    return Span(first.text, first.start, last.end)

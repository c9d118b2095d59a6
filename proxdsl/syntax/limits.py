"""Bounds on a model's text. They are checked while it is read, so a refusal comes at once."""

from __future__ import annotations

from dataclasses import dataclass

from proxdsl.errors import ModelError, Span
from proxdsl.syntax.tokens import KEYWORDS, OPENER_OF, OPENERS, Token

MAX_BYTES = 1_000_000
MAX_DEPTH = 100  # of brackets, and of operations in the tree: later stages may recurse over it
MAX_TERMS = 10_000  # of one sum, of one product, and of comparisons in all

_SEPARATORS = KEYWORDS | {"COMMA", "COLON", "COMPARISON", "LINE_BREAK"}
_USE_ARRAYS = "Put the numbers in arrays and pass them as data, as in `sum(c*w)` or `A@w <= b`."


def check_length(text: str) -> None:
    if len(text) > MAX_BYTES or len(text.encode(errors="replace")) > MAX_BYTES:
        last = Span(text, len(text) - 1, len(text))
        raise ModelError("The text is longer than the limit of 1 MB.", last, _USE_ARRAYS)


def check_depth(depth: int, span: Span) -> None:
    if depth > MAX_DEPTH:
        raise ModelError(
            f"The nesting here is more than {MAX_DEPTH} deep, which is the limit.",
            span,
            "Write the expression flatter: `a + b + c` is one level, `a + (b + c)` is two.",
        )


def _check_count(count: int, what: str, span: Span) -> None:
    if count > MAX_TERMS:
        cause = f"There are more than {MAX_TERMS:,} {what}, which is the limit."
        raise ModelError(cause, span, _USE_ARRAYS)


@dataclass
class _Expression:
    """The size so far of the expression inside one pair of brackets."""

    terms: int = 1
    factors: int = 1  # of the last term
    chain: int = 0  # signs and powers in the last factor


class Tally:
    """Counts tokens as they come, and raises at the first that passes a limit."""

    def __init__(self) -> None:
        self._open = [_Expression()]
        self._comparisons = 0

    def add(self, token: Token, after_operand: bool) -> None:
        kind, span = token
        current = self._open[-1]
        if kind in OPENERS:
            check_depth(len(self._open), span)
            self._open.append(_Expression())
        elif kind in OPENER_OF:
            self._open.pop()
        elif kind == "SIGN" and after_operand:
            self._open[-1] = _Expression(terms=current.terms + 1)
            _check_count(current.terms + 1, "terms in this sum", span)
        elif kind == "TIMES":
            current.factors, current.chain = current.factors + 1, 0
            _check_count(current.factors, "terms in this product", span)
        elif kind in ("SIGN", "POWER"):
            current.chain += 1
            check_depth(current.chain, span)
        elif kind in _SEPARATORS:
            self._open[-1] = _Expression()
            self._comparisons += kind == "COMPARISON"
            _check_count(self._comparisons, "comparisons", span)

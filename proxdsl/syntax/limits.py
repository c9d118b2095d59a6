"""Bounds on a model's text.

Parsing a long text takes seconds. So a rough pass, which builds nothing, looks for an excess first.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from proxdsl.errors import ModelError, Span

MAX_BYTES = 1_000_000
MAX_DEPTH = 100  # of brackets, and of operations in the tree: later stages may recurse over it
MAX_TERMS = 10_000  # of one sum, of one product, and of comparisons in all

_USE_ARRAYS = "Put the numbers in arrays and pass them as data, as in `sum(c*w)` or `A@w <= b`."
# Whatever is none of these is left to the parser.
_PIECES = re.compile(
    r"""(?P<separator>[,:]|s\.t\.|(?:over|subject\s+to|m(?:in|ax)imi[sz]e)\b)
    |(?P<word>\d*+\.?\d*+[eE][+-]\d+|\w+|"[^"\n]*"|'\w*'(?!\w))
    |(?P<sign>[+-])|(?P<power>\^|\*\*)|(?P<times>[*/@])|(?P<comparison>[<>]=?|==|[≤≥])
    |(?P<opener>[(\[])|(?P<closer>[)\]])|(?P<bars>\|\||‖)|(?P<comment>\#[^\r\n]*)""",
    re.VERBOSE,
)


@dataclass(slots=True)
class _Level:
    """The size so far of the expression inside one pair of brackets."""

    opener: str
    only_groups: bool = False  # whether its terms may turn out to be terms of the sum around it
    terms: int = 1
    factors: int = 1  # of the last term
    chain: int = 0  # signs and powers in the last factor


def check_limits(text: str) -> None:
    """Raise at the first place where the text passes a limit."""
    if len(text) > MAX_BYTES or len(text.encode(errors="replace")) > MAX_BYTES:
        last = Span(text, len(text) - 1, len(text))
        raise ModelError("The text is longer than the limit of 1 MB.", last, _USE_ARRAYS)
    level, outer = _Level(""), list[_Level]()
    comparisons, grouped, last_kind = 0, 0, "separator"
    for piece in _PIECES.finditer(text):
        kind = piece.lastgroup or ""
        if kind == "comment":
            continue
        after_operand = last_kind in ("word", "closer")
        if kind == "bars":
            kind = "closer" if after_operand and level.opener in ("||", "‖") else "opener"
        if grouped:  # the parentheses before this piece held so many more terms than one
            if kind not in ("times", "power", "opener"):
                level.terms += grouped
                _check_count(level.terms, "terms in this sum", piece)
            grouped = 0
        if kind == "word":
            pass
        elif kind == "sign" and after_operand:
            level.terms, level.factors, level.chain = level.terms + 1, 1, 0
            _check_count(level.terms, "terms in this sum", piece)
        elif kind == "times":
            level.factors, level.chain = level.factors + 1, 0
            _check_count(level.factors, "terms in this product", piece)
        elif kind in ("sign", "power"):
            level.chain += 1
            if level.chain > MAX_DEPTH:
                check_depth(level.chain, Span(text, *piece.span()))
        elif kind == "opener":
            outer.append(level)
            if len(outer) > MAX_DEPTH:
                check_depth(len(outer), Span(text, *piece.span()))
            starts_term = not after_operand and level.factors == 1 and last_kind != "power"
            level = _Level(piece[0], starts_term and piece[0] == "(")
        elif kind == "closer":
            if outer:
                grouped, level = (level.terms - 1) * level.only_groups, outer.pop()
        else:
            level.terms, level.factors, level.chain = 1, 1, 0
            if kind == "comparison":
                _check_count(comparisons := comparisons + 1, "comparisons", piece)
        last_kind = kind
    if grouped:
        _check_count(level.terms + grouped, "terms in this sum", piece)


def check_depth(depth: int, span: Span) -> None:
    if depth > MAX_DEPTH:
        raise ModelError(
            f"The nesting here is more than {MAX_DEPTH} deep, which is the limit.",
            span,
            "Write the expression flatter: `a + b + c` is one level, `a + (b + c)` is two.",
        )


def _check_count(count: int, what: str, piece: re.Match[str]) -> None:
    if count > MAX_TERMS:
        cause = f"There are more than {MAX_TERMS:,} {what}, which is the limit."
        raise ModelError(cause, Span(piece.string, *piece.span()), _USE_ARRAYS)

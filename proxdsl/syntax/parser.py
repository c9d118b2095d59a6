"""`parse`: runs the scanner's tokens through the LALR grammar."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from proxdsl.errors import ModelError
from proxdsl.syntax import limits, mistakes
from proxdsl.syntax.builder import Builder
from proxdsl.syntax.scanner import Scanner, any_terminal
from proxdsl.syntax.tree import Program

if TYPE_CHECKING:
    from lark import Lark


def parse(text: str) -> Program:
    """The expression tree of a model's text. `str()` of it parses back to the same tree.

    Raises `ModelError`, with the place and the likely mend, if the text is not a model.
    """
    if not isinstance(text, str):
        raise ModelError(
            f"A model's text must be a str, not {type(text).__name__}.",
            mend='Write the model in quotes, as in "sumsq(X@w - y)".',
        )
    return _parse(str.__str__(text))  # a subclass of str would end up in every span


@lru_cache(maxsize=128)
def _parse(text: str) -> Program:
    from lark import Token, UnexpectedToken

    limits.check_limits(text)
    grammar, terminals = _load()
    scanner = Scanner(text, terminals)
    state = grammar.parse_interactive("")  # this call's own, so threads share nothing that changes
    try:
        for kind, span in scanner:
            program = state.feed_token(Token(kind, span))
    except UnexpectedToken:
        raise mistakes.unexpected(scanner.tokens, scanner.brackets, scanner.clause) from None
    return program


@cache
def _load() -> tuple[Lark, re.Pattern[str]]:
    """The parser, and the pattern of its terminals."""
    from lark import Lark

    grammar = Lark(
        _grammar_file().read_text(encoding="utf-8"),
        start="program",
        parser="lalr",
        lexer="basic",
        transformer=Builder(),
        keep_all_tokens=True,
        maybe_placeholders=False,
    )
    terminals = sorted(grammar.terminals, key=lambda terminal: -terminal.priority)
    return grammar, any_terminal({t.name: t.pattern.to_regexp() for t in terminals})


def _grammar_file() -> Path:
    """A wheel has `grammar/` inside the package, and a checkout has it beside."""
    package = Path(__file__).resolve().parent.parent
    inside = package / "grammar" / "proxdsl.lark"
    return inside if inside.is_file() else package.parent / "grammar" / "proxdsl.lark"

"""Text to tokens: the grammar's terminals, and the few decisions that depend on context."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from proxdsl.errors import Span
from proxdsl.syntax import mistakes
from proxdsl.syntax.tokens import END, ENDS_OPERAND, KEYWORDS, OPENER_OF, OPENERS, OPERATORS, Token

# Unicode allows these in identifiers, but `a·b` and `Xᵀ` are never meant as names.
_OPERATORS_IN_DISGUISE = "·ᵀ"


def any_terminal(patterns: Mapping[str, str]) -> re.Pattern[str]:
    """One regular expression that tries `patterns` in order; `lastgroup` names the match."""
    return re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in patterns.items()))


class Scanner:
    """Yields the tokens of one text, ending with END. Its brackets are sure to balance."""

    def __init__(self, text: str, terminals: re.Pattern[str]) -> None:
        self._text = text
        self._terminals = terminals
        self._after_operand = False
        self.tokens: list[Token] = []  # all those yielded so far
        self.brackets: list[Token] = []  # open before the last token, outermost first
        self.clause = "SENSE"  # the kind of the keyword before the last token

    def __iter__(self) -> Iterator[Token]:
        for token in self._read():
            self._check_balance(token)
            self.tokens.append(token)
            yield token
            self._after_operand = token.kind in ENDS_OPERAND
            if token.kind in OPENERS:
                self.brackets.append(token)
            elif token.kind in OPENER_OF:
                self.brackets.pop()
            elif token.kind in KEYWORDS:
                self.clause = token.kind

    def _read(self) -> Iterator[Token]:
        text = self._text
        position = 1 if text.startswith("\ufeff") else 0  # some editors add a byte order mark
        end = 0  # of the last token
        while position < len(text):
            token = self._match(position)
            if token.kind != "SPACE":
                gap = Span(text, end, position)
                if self._separates_constraints(gap, token):
                    yield Token("LINE_BREAK", gap)
                yield self._tell_bars_apart(token)
                end = token.span.end
            position = token.span.end
        yield Token(END, Span(text, end, end))

    def _match(self, start: int) -> Token:
        text = self._text
        first = Span(text, start, start + 1)
        if text[start] == "'" and self._after_operand:
            return Token("TRANSPOSE", first)
        if text[start] == "_" and self._touches_closing_bars(start):
            return Token("UNDERSCORE", first)
        match = self._terminals.match(text, start)
        if match is None or match.lastgroup is None or match.group() == "'":
            raise mistakes.stray_character(first, self.tokens)
        span = Span(text, start, match.end())
        if match.lastgroup == "NAME":
            self._check_name(span)
        return Token(match.lastgroup, span)

    def _touches_closing_bars(self, start: int) -> bool:
        return any(t.kind == "CLOSING_BARS" and t.span.end == start for t in self.tokens[-1:])

    def _check_name(self, span: Span) -> None:
        name = str(span)
        if name.isascii():
            return
        for offset, character in enumerate(name):
            probe = "_" + character if offset else character
            if not probe.isidentifier() or character in _OPERATORS_IN_DISGUISE:
                start = span.start + offset
                raise mistakes.stray_character(Span(span.text, start, start + 1), self.tokens)

    def _separates_constraints(self, gap: Span, following: Token) -> bool:
        """Whether `gap`, the space before `following`, stands for a comma."""
        if self.clause != "SUBJECT_TO" or self.brackets or not self._after_operand:
            return False
        if following.kind in KEYWORDS or following.kind == "COMMA":
            return False
        if "\n" not in str(gap) and "\r" not in str(gap):
            return False
        end = following.span.end
        negates = str(following) == "-" and not self._text[end : end + 1].isspace()
        if following.kind in OPERATORS and not negates:
            raise mistakes.operator_starts_line(following)
        return True

    def _tell_bars_apart(self, token: Token) -> Token:
        inside_norm = token.kind == "BARS" and any(b.kind == "BARS" for b in self.brackets)
        return Token("CLOSING_BARS", token.span) if inside_norm and self._after_operand else token

    def _check_balance(self, token: Token) -> None:
        innermost = self.brackets[-1] if self.brackets else None
        if token.kind in OPENER_OF:
            if innermost is None or innermost.kind != OPENER_OF[token.kind]:
                raise mistakes.unmatched(token, innermost)
        elif innermost and (token.kind == END or (token.kind in KEYWORDS and self._after_operand)):
            raise mistakes.unclosed(innermost, self.tokens[-1])

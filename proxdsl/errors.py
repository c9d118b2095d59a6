"""The exceptions, source spans, and the one helper that draws a caret."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

_CONTEXT = 60  # characters shown on each side of the caret on a long line


class Span(NamedTuple):
    """The characters `text[start:end]` of a model's text."""

    text: str
    start: int
    end: int

    def __str__(self) -> str:
        return self.text[self.start : self.end]


class ModelError(ValueError):
    """The text, its shapes, its convexity or its data are at fault."""

    def __init__(self, cause: str, span: Span | None = None, mend: str | None = None) -> None:
        super().__init__(cause, span, mend)
        self.cause, self.span, self.mend = cause, span, mend

    def __str__(self) -> str:
        parts = (self.cause, caret(self.span) if self.span else None, self.mend)
        return "\n".join(part for part in parts if part)


def from_plain(error: Exception, span: Span | None = None) -> ModelError:
    """Code that emitted modules share raises plain errors, worded as "cause. Mend."."""
    cause, _, mend = str(error).partition(". ")
    return ModelError(cause, span, mend or None)


class SolveError(RuntimeError):
    """The model is well formed, but no optimum was found."""


class Infeasible(SolveError):
    """No point satisfies the constraints."""


class Unbounded(SolveError):
    """There is a direction along which the objective improves for ever."""


class NotConverged(SolveError):
    """The method ended without a certificate. `result` holds its last point."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message, result)
        self.result = result

    def __str__(self) -> str:
        return str(self.args[0])


def caret(span: Span) -> str:
    """The line on which `span` starts, with carets under it."""
    text, start, end = span
    line_start = text.rfind("\n", 0, start) + 1
    line_end = text.find("\n", start)
    line_end = len(text) if line_end < 0 else line_end
    end = min(end, line_end, start + 2 * _CONTEXT)
    left, right = max(line_start, start - _CONTEXT), min(line_end, end + _CONTEXT)
    lead = f"line {text.count(chr(10), 0, start) + 1}: " if "\n" in text.strip() else ""
    lead += "..." if left > line_start else ""
    shown = "".join(c if c.isprintable() else " " for c in text[left:right])
    tail = "..." if right < line_end else ""
    indent = " " * (len(lead) + start - left)
    return f"    {lead}{shown}{tail}\n    {indent}{'^' * max(1, end - start)}"


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice of which the word is likely a misspelling, if there is one."""
    from difflib import get_close_matches

    by_lower_case = {choice.lower(): choice for choice in choices}
    near = get_close_matches(word.lower(), by_lower_case, n=1)
    return by_lower_case[near[0]] if near else None


def suggestion(word: str, choices: Iterable[str]) -> str | None:
    meant = nearest(word, choices)
    return meant and f"Did you mean `{meant}`?"

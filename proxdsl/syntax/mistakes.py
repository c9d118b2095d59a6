"""Explains text that doesn't fit the grammar: the cause, the place and the likely mend."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from proxdsl.errors import ModelError, Span
from proxdsl.syntax.tokens import (
    END,
    ENDS_OPERAND,
    KEYWORDS,
    OPERATORS,
    STARTS_OPERAND,
    Token,
    cover,
)

_CLOSER = {"(": ")", "[": "]", "||": "||", "‖": "‖"}
_LAYOUT = "A model reads `minimize objective over w, b subject to constraint, constraint`."
_COMMAS = "Separate constraints with a comma or a line break."
_ORDER = "Write `_1`, `_2`, `_inf`, `_fro`, or `_p` with p as data; `nuclear(M)` is a function."

# Characters from papers and word processors, by what to type in their place.
_LOOKALIKES = {
    "-": "−–—‐‑",
    "*": "×·⋅∙∗⊙∘",
    "/": "÷⁄∕",
    "'": "′’‘",
    '"': "“”„",
    ".T": "ᵀ⊤",
    "<=": "≦⩽",
    ">=": "≧⩾",
    "||": "∥",
    "inf": "∞",
    "sum(...)": "∑",
    "sqrt(...)": "√",
}

_MENDS = {
    "|": "Write `abs(w)` for an absolute value, or `||w||` for a norm.",
    "{}": "Group with `( )`, and write the order of a norm bare, as in `||w||_1`.",
    "&;": _COMMAS,
    "\\": "Write plain text, not LaTeX. A line needs no `\\` to go on: end it with an operator.",
    "%": "There is no remainder operator, and a comment starts with `#`.",
}

# Words from other notations that turn up where an operator belongs.
_FOREIGN_WORDS = {
    "and": _COMMAS,
    "or": "All constraints hold at once. Solve one model for each alternative.",
    "in": "Write a range as `0 <= w <= 1`, and a shape as `over w[n]`.",
    "for": "There are no loops. Write whole arrays, as in `sum(c*w)` or `w >= 0`.",
    "if": "There are no conditions. Use `maximum`, `minimum`, `pos` or a mask.",
    **dict.fromkeys(
        ("st", "subject", "subjectto", "subject_to", "such", "where", "with"),
        "Constraints follow `subject to` or `s.t.`, in lower case.",
    ),
}


def stray_character(span: Span, before: Sequence[Token]) -> ModelError:
    """A character that starts no token; `before` are the tokens that precede it."""
    text, start, _ = span
    character = str(span)
    if character in "'\"":
        return ModelError("This string is never closed.", span, f"End it with {character}.")
    if character == "≠" or text.startswith("!=", start):
        return ModelError(
            "A constraint can't say that two things differ: the set would not be convex.",
            span._replace(end=start + (2 if character == "!" else 1)),
            "Use `<=`, `>=` or `==`.",
        )
    if character == "." and before:
        return _dot(span, before[-1])
    shown = f"`{character}`" if character.isprintable() else f"U+{ord(character):04X}"
    if not character.isascii() and (name := unicodedata.name(character, "")):
        shown += f" ({name.lower()})"
    return ModelError(f"{shown} is not part of the language.", span, _replace(character))


def _replace(character: str) -> str:
    for characters, mend in _MENDS.items():
        if character in characters:
            return mend
    plain = unicodedata.normalize("NFKC", character)
    if plain.isdigit():
        plain = {"<super>": "^", "<sub>": "_"}.get(_style(character), "") + plain
    plain = next((key for key, alike in _LOOKALIKES.items() if character in alike), plain)
    return f"Write `{plain}` instead." if plain != character and plain.isascii() else "Remove it."


def _style(character: str) -> str:
    return unicodedata.decomposition(character).partition(" ")[0]


def _dot(span: Span, previous: Token) -> ModelError:
    text, start, end = span
    if text[end : end + 1] in ("*", "/", "^"):
        cause = f"`.{text[end]}` is not an operator."
        return ModelError(cause, Span(text, start, end + 1), f"`{text[end]}` is elementwise.")
    word = re.compile(r"\w+").match(text, end)
    if word is None:
        return ModelError("`.` can't stand here.", span, "Remove it, or write `.T` to transpose.")
    owner, attribute, span = str(previous), word.group(), Span(text, start, word.end())
    if (owner + attribute).lower() == "st":
        return ModelError("This is not quite `s.t.`.", cover(previous.span, span), "Write `s.t.`.")
    if owner in ("np", "numpy", "cp", "cvxpy", "scipy", "math", "proxdsl"):
        mend = f"Call functions by their bare names: drop `{owner}.`."
        span = cover(previous.span, span)
    elif attribute in ("t", "transpose"):
        mend = "Write `.T` to transpose."
    elif attribute == "dot":
        mend = "Write `A@x` for a matrix product."
    else:
        mend = "Call a function, as in `sum(w)`, or pass the value as data."
    return ModelError("The only attribute in the language is `.T`.", span, mend)


def operator_starts_line(operator: Token) -> ModelError:
    mend = f"To go on with the constraint above, move `{operator}` to the end of that line."
    if operator.kind != "SIGN":
        cause = f"The line break ends the constraint above, so `{operator}` has no left side."
        return ModelError(cause, operator.span, mend)
    return ModelError(
        f"A constraint line that starts with `{operator}` is ambiguous.",
        operator.span,
        f"{mend} To start a new one, end that line with a comma.",
    )


def unmatched(closer: Token, opener: Token | None) -> ModelError:
    if opener is None:
        mend = "Remove it, or add the bracket that opens it."
        return ModelError(f"This `{closer}` closes nothing.", closer.span, mend)
    return ModelError(
        f"This `{closer}` doesn't match the `{opener}` that is still open.",
        closer.span,
        f"Close that with `{_CLOSER[str(opener)]}` first.",
    )


def unclosed(opener: Token, last: Token) -> ModelError:
    mend = f"Add the matching `{_CLOSER[str(opener)]}`."
    if opener.kind == last.kind == "BARS":
        mend = "Bars close a norm only straight after a complete expression, as in `||a - b||`."
    return ModelError(f"This `{opener}` is never closed.", opener.span, mend)


class _Place(NamedTuple):
    """Where the parser stopped."""

    token: Token
    previous: Token
    bracket: Token | None  # the innermost one that is open
    clause: str
    is_second: bool  # only `previous` precedes the token


def unexpected(tokens: Sequence[Token], brackets: Sequence[Token], clause: str) -> ModelError:
    """The last of `tokens` can't follow the others."""
    token = tokens[-1]
    if len(tokens) == 1:
        if token.kind == END:
            mend = "Write an objective, such as `sumsq(X@w - y)`."
            return ModelError("The text is empty.", token.span, mend)
        return _no_objective(token)
    place = _Place(token, tokens[-2], brackets[-1] if brackets else None, clause, len(tokens) == 2)
    for explain in (_bad_order, _bad_declaration, _bad_comparison, _no_operand, _no_operator):
        if error := explain(place):
            return error
    return _out_of_place(place)


def _no_objective(token: Token) -> ModelError:
    mend = _LAYOUT
    if token.kind == "SUBJECT_TO":
        mend = "To find any point that meets the constraints, write `minimize 0 subject to ...`."
    found = "the end of the text" if token.kind == END else f"`{token}`"
    return ModelError(f"The objective is missing before {found}.", token.span, mend)


def _bad_order(place: _Place) -> ModelError | None:
    token, previous = place.token, place.previous
    if previous.kind == "UNDERSCORE":
        return ModelError("The order of a norm is a number or a name.", previous.span, _ORDER)
    if previous.kind == "CLOSING_BARS" and token.kind in ("NAME", "NUMBER"):
        touches = previous.span.end == token.span.start
        if str(token).startswith("_") or (touches and token.kind == "NUMBER"):
            cause = "The order of a norm follows its bars after a `_`, with no space."
            return ModelError(cause, token.span, f"Write `{previous}_{str(token).lstrip('_')}`.")
    return None


def _bad_declaration(place: _Place) -> ModelError | None:
    token, previous = place.token, place.previous
    if place.clause != "OVER" or place.bracket or token.kind == "SENSE":
        return None
    if previous.kind in ("OVER", "COMMA"):
        cause = f"The name of a variable must follow `{previous}`."
        if str(token).isidentifier():
            cause = f"`{token}` is reserved, so it can't name a variable."
        return ModelError(cause, token.span, "List names, as in `over w, b`.")
    if token.kind in ("COMPARISON", "EQUALS"):
        mend = "Constraints follow `subject to`, as in `over w subject to w >= 0`."
    elif token.kind == "NAME":
        mend = "Separate the names with commas."
        if str(token) != "and":
            mend = _FOREIGN_WORDS.get(str(token).lower(), mend)
    else:
        mend = "A shape goes in square brackets, as in `over s[n], W[p, 3], b[]`."
    return ModelError("`over` takes only a list of names and their shapes.", token.span, mend)


def _bad_comparison(place: _Place) -> ModelError | None:
    token, previous = place.token, place.previous
    if token.kind not in ("COMPARISON", "EQUALS"):
        return None
    pair = f"{previous}{token}"
    if meant := {"<>": "<=", "===": "==", "<=": "<=", ">=": ">="}.get(pair):
        mend = "Use `<=`, `>=` or `==`." if pair == "<>" else f"Write `{meant}`, with no space."
        return ModelError("This is not a comparison.", cover(previous.span, token.span), mend)
    if previous.kind not in ENDS_OPERAND:
        return None
    text, start, end = token.span
    if token.kind == "EQUALS" and text[end : end + 1] in ("<", ">"):
        cause = f"`={text[end]}` is not a comparison."
        return ModelError(cause, Span(text, start, end + 1), f"Write `{text[end]}=`.")
    if place.bracket:
        if token.kind == "EQUALS":
            mend = "`=` only names an argument of a function, as in `sum(W, axis=0)`."
            return ModelError("`=` can't stand here.", token.span, mend)
        mend = f"Close the `{place.bracket}` before it, and write constraints without brackets."
        return ModelError("A comparison can't stand inside brackets.", token.span, mend)
    if place.clause == "SUBJECT_TO":
        return ModelError("`=` is not a comparison.", token.span, "Write `==` for an equality.")
    if token.kind == "EQUALS":
        mend = "Write only the objective; values are passed as data, and constraints follow `s.t.`."
        return ModelError("There is no assignment in a model.", token.span, mend)
    mend = "Constraints follow `subject to`, as in `sumsq(w - v) subject to w >= 0`."
    return ModelError("The objective can't hold a comparison.", token.span, mend)


def _no_operand(place: _Place) -> ModelError | None:
    token, previous = place.token, place.previous
    if previous.kind in ENDS_OPERAND:
        return None
    if token.kind == "COLON" and previous.kind in KEYWORDS:
        return ModelError(f"`{previous}` takes no colon.", token.span, "Remove it.")
    if previous.kind == "SENSE":
        return _no_objective(token)
    if previous.kind == "COMMA" and place.clause == "SENSE" and not place.bracket:
        mend = "Join terms with `+`, and put `subject to` before constraints."
        return ModelError("A comma can't continue the objective.", previous.span, mend)
    if token.kind in KEYWORDS and (place.bracket or previous.kind in OPERATORS):
        cause = f"An expression is missing between `{previous}` and the keyword `{token}`."
        return ModelError(cause, token.span, "Complete it. A keyword can't serve as a name.")
    if previous.kind == "SUBJECT_TO":
        mend = "Add one, such as `w >= 0`, or remove the keyword."
        return ModelError(f"A constraint must follow `{previous}`.", previous.span, mend)
    if token.kind == END:
        mend = f"Complete the expression, or remove `{previous}`."
        return ModelError(f"The text ends after `{previous}`.", previous.span, mend)
    if previous.kind == "LINE_BREAK" or token.kind in ("SENSE", "COLON"):
        return None
    if f"{previous}{token}" == "//":
        mend = "Divide with `/`. A comment starts with `#`."
        return ModelError("`//` is not an operator.", cover(previous.span, token.span), mend)
    cause = f"An expression is missing between `{previous}` and `{token}`."
    return ModelError(cause, token.span, "Add it, or remove the spare symbol.")


def _no_operator(place: _Place) -> ModelError | None:
    token, previous = place.token, place.previous
    if previous.kind not in ENDS_OPERAND or token.kind not in STARTS_OPERAND:
        return None
    left, right = str(previous), str(token)
    if place.is_second and (sense := re.match(r"(?:arg)?(min|max)(?:imi|_|$)", left.lower())):
        mend = f"Start with `{sense[1]}imize` and a space; name the variables after `over`."
        return ModelError(f"`{left}` is not a keyword.", previous.span, mend)
    if mend := _FOREIGN_WORDS.get(right.lower(), ""):
        return ModelError(f"`{right}` is not part of the language.", token.span, mend)
    if left in ("and", "or"):  # at the start of a line, where it first passes for a name
        cause = f"`{left}` is not part of the language."
        return ModelError(cause, previous.span, _FOREIGN_WORDS[left])
    ahead = token.span._replace(end=token.span.start + 3)
    if str(ahead).lower() == "s.t":
        return ModelError("This is not quite `s.t.`.", ahead, "Write `s.t.`.")
    mend = f"To multiply, write `{left}*{right}`."
    if not {previous.kind, token.kind} <= {"NAME", "NUMBER"}:
        mend = "To multiply, put `*` between them."
    if right.lower() == "over":
        mend = "Keywords are in lower case: write `over`."
    elif right.startswith("over"):
        mend += f" To declare a variable, leave a space: `over {right[4:]}`."
    elif token.kind == "BARS":
        mend += f" If `{right}` should close a norm, its opening bars are missing."
    elif place.bracket and place.bracket.kind != "BARS":
        mend += " To list them, put a comma."
    elif place.clause == "SUBJECT_TO" and not place.bracket:
        mend += f" {_COMMAS}"
    return ModelError(f"An operator is missing between `{left}` and `{right}`.", token.span, mend)


def _out_of_place(place: _Place) -> ModelError:
    token = place.token
    mend = {
        "COLON": "A slice has at most two colons and stands in an index, as in `w[1:5:2]`.",
        "COMMA": "Bars hold one expression. Write the order after them, as in `||w||_1`.",
    }.get(token.kind, _LAYOUT)
    return ModelError(f"`{token}` can't stand here.", token.span, mend)

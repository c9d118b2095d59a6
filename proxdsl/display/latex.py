"""A model's tree as LaTeX. Each line keeps to what both MathJax and matplotlib can set."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from proxdsl.atoms import FUNCTIONS
from proxdsl.model import Outline
from proxdsl.syntax import (
    Call,
    Constraint,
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
    Slice,
    Sum,
    Transpose,
)

GREEK = re.findall(
    r"\w+",
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega",
)
SYMBOLS = {name: rf"\{name}" for name in GREEK} | {"lam": r"\lambda", "eps": r"\varepsilon"}
SYMBOLS |= {"λ": r"\lambda"}
COMPARISONS = {"<=": r"\leq", ">=": r"\geq", "==": "=", "<": "<", ">": ">"}
# Functions of one argument that have a notation. The argument stands at the `#`.
NOTATIONS = {
    "abs": r"\left|#\right|",
    "norm0": r"\left\|#\right\|_{0}",
    "norm1": r"\left\|#\right\|_{1}",
    "norm2": r"\left\|#\right\|_{2}",
    "norm_inf": r"\left\|#\right\|_{\infty}",
    "norm_fro": r"\left\|#\right\|_{F}",
    "nuclear": r"\left\|#\right\|_{*}",
    "sumsq": r"\left\|#\right\|^{2}",
    "square": r"\left(#\right)^{2}",
    "pos": r"\left(#\right)_{+}",
    "sqrt": r"\sqrt{#}",
    "sum": r"\sum\left(#\right)",
    "log_det": r"\log\det\left(#\right)",
    "trace": r"\mathrm{tr}\left(#\right)",
}


def latex(outline: Outline, over: list[str], ranks: Mapping[int, int]) -> str:
    """The model as one display. `ranks` holds each node's number of axes, by its id."""
    rows = [rf"{words} & \displaystyle {formula}" for words, formula in lines(outline, over, ranks)]
    return r"$$\begin{array}{ll}" + r" \\ ".join(rows) + r"\end{array}$$"


def lines(outline: Outline, over: list[str], ranks: Mapping[int, int]) -> list[tuple[str, str]]:
    """The objective and each constraint, with the words that stand before it."""
    program, setter = outline.program, Typesetter(outline.first_use, ranks)
    goal = r"\mathrm{maximize}" if program.maximize else r"\mathrm{minimize}"
    unknowns = r",\,".join(map(setter.name, over))
    found = [(rf"\underset{{{unknowns}}}{{{goal}}}" if over else goal, setter(program.objective))]
    for place, constraint in enumerate(program.constraints):
        found.append(("" if place else r"\mathrm{subject\ to}", setter(constraint)))
    return found


def upright(text: str) -> str:
    """Users' text, in which nothing can act as a command or as markup."""

    def escaped(mark: str) -> str:
        if mark.isalnum() or mark in "+-.,:;=()/":
            return mark
        return f"\\{mark}" if mark in "_ " else "?"

    return rf"\mathrm{{{''.join(map(escaped, text))}}}"


def symbol(name: str) -> str:
    """`lam` as λ, `w0` and `w_max` with a subscript, and a word as a word."""
    stem, subscript = name, ""
    if parts := re.fullmatch(r"([^\W\d_]+)(?:(\d+)|_([^\W_]+))", name):
        stem, subscript = parts[1], f"_{{{upright(parts[2] or parts[3])}}}"
    if stem in SYMBOLS or (len(stem) == 1 and stem.isalpha()):
        return SYMBOLS.get(stem, stem) + subscript
    return upright(name)


class Typesetter:
    def __init__(self, names: Collection[str], ranks: Mapping[int, int]) -> None:
        self.ranks, self.uses = ranks, Counter(map(symbol, names))

    def name(self, name: str) -> str:
        return symbol(name) if self.uses[symbol(name)] < 2 else upright(name)

    def __call__(self, node: Node | None) -> str:
        match node:
            case Number():
                digits, _, power = str(node).replace("inf", r"\infty").partition("e")
                scaled = rf"{digits} \times 10^{{{int(power or 0)}}}".removeprefix(r"1 \times ")
                return scaled if power else digits
            case Name(name):
                return self.name(name)
            case Literal(value):
                return upright(str(value))
            case List(items):
                return rf"\left[{self.commas(items)}\right]"
            case Sum(operands, operators):
                rest = zip(operators, operands[1:], strict=True)
                later = (f" {sign} {self.wrapped(x, Sum, Negate)}" for sign, x in rest)
                return self(operands[0]) + "".join(later)
            case Constraint(operands, operators):
                rest = zip(operators, operands[1:], strict=True)
                return self(operands[0]) + "".join(f" {COMPARISONS[c]} {self(x)}" for c, x in rest)
            case Product():
                return self.product(node)
            case Negate(operand):
                return f"-{self.wrapped(operand, Sum, Negate)}"
            case Power(base, exponent):
                return f"{self.base(base)}^{{{self(exponent)}}}"
            case Transpose(operand):
                return rf"{self.base(operand)}^{{\top}}"
            case Index(operand, indices):
                return f"{self.base(operand)}_{{{self.commas(indices)}}}"
            case Slice(start, stop, step):
                return ":".join(map(self, (start, stop, step) if step else (start, stop)))
            case Norm(operand, order):
                return rf"\left\|{self(operand)}\right\|" + (f"_{{{self(order)}}}" if order else "")
            case Call():
                return self.call(node)
        return ""

    def commas(self, nodes: Iterable[Node]) -> str:
        return r",\,".join(map(self, nodes))

    def wrapped(self, node: Node, *loose: type[Node]) -> str:
        return rf"\left({self(node)}\right)" if isinstance(node, loose) else self(node)

    def base(self, node: Node) -> str:
        """Something that can take a superscript or a subscript."""
        text = self.wrapped(node, Sum, Product, Negate, Power, Transpose)
        is_raised = text.endswith("^{2}") or (isinstance(node, Number) and "^" in text)
        return rf"\left({text}\right)" if is_raised else f"{{{text}}}"

    def product(self, node: Product) -> str:
        text, has_array, is_entrywise = "", False, False
        before, after = ("", *node.operators), (*node.operators, "")
        for operator, operand, following in zip(before, node.operands, after, strict=True):
            rank = self.ranks.get(id(operand), 0)
            own = self.wrapped(operand, Sum, *([Negate, Product] if operator else []))
            if following == "@" and rank == 1 and not (has_array or isinstance(operand, Transpose)):
                own = rf"{self.base(operand)}^{{\top}}"  # a vector on the left acts as a row
            if operator == "/":
                text = rf"\frac{{{text}}}{{{self(operand)}}}"
            elif not operator:
                text = self(operand) if following == "/" else own
            elif operator == "*" and has_array and rank:
                text, is_entrywise = rf"{text} \odot {own}", True
            elif operator == "@" and is_entrywise:
                text, is_entrywise = rf"\left({text}\right)\,{own}", False
            else:
                text += (r" \cdot " if own.lstrip("{")[0].isdigit() else r"\,") + own
            has_array = has_array or rank > 0
        return text

    def call(self, node: Call) -> str:
        name = FUNCTIONS[node.name].names[0] if node.name in FUNCTIONS else node.name
        if name in NOTATIONS and len(node.arguments) == 1 and not node.keywords:
            return NOTATIONS[name].replace("#", self(node.arguments[0]))
        given = [*map(self, node.arguments)]
        given += [f"{upright(keyword)}{{=}}{self(value)}" for keyword, value in node.keywords]
        arguments = r",\,".join(given)
        return rf"{upright(node.name)}\left({arguments}\right)"

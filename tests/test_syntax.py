"""Text to tree: what the text means, where each node stands, and what a mistake is told."""

import copy
import math
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxdsl.errors import ModelError, Span
from proxdsl.syntax import (
    Call,
    Constraint,
    Declaration,
    Index,
    List,
    Literal,
    Name,
    Negate,
    Norm,
    Number,
    Power,
    Product,
    Program,
    Slice,
    Sum,
    Transpose,
    children,
    parse,
)

ROOT = Path(__file__).parent.parent
NOWHERE = Span("", 0, 0)


def make(kind, *fields):
    return kind(*fields, span=NOWHERE)


a, b, c = (make(Name, name) for name in "abc")
one, two, three = (make(Number, value) for value in (1.0, 2.0, 3.0))


def walk(node):
    yield node
    for child in children(node):
        yield from walk(child)


def refusal(text):
    with pytest.raises(ModelError) as caught:
        parse(text)
    return caught.value


# What the text means


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("a - b + c", make(Sum, (a, b, c), ("-", "+"))),
        ("a - (b + c)", make(Sum, (a, make(Sum, (b, c), ("+",))), ("-",))),
        ("a / b @ c", make(Product, (a, b, c), ("/", "@"))),
        ("a + b*c", make(Sum, (a, make(Product, (b, c), ("*",))), ("+",))),
        ("-a*b", make(Product, (make(Negate, a), b), ("*",))),
        ("+(+a)", a),
        ("-2^2", make(Negate, make(Power, two, two))),
        ("2^3^2", make(Power, two, make(Power, three, two))),
        ("2**-1", make(Power, two, make(Negate, one))),
        ("a^b'", make(Power, a, make(Transpose, b))),
        ("inf", make(Number, math.inf)),
        ("a[:]", make(Index, a, (make(Slice, None, None, None),))),
        ("a[::2]", make(Index, a, (make(Slice, None, None, two),))),
        ("a[1:, None]", make(Index, a, (make(Slice, one, None, None), make(Literal, None)))),
        ("a[[1, 2]]", make(Index, a, (make(List, (one, two)),))),
        ("(1,)", make(List, (one,))),
        ("f()", make(Call, "f", (), ())),
        ('f(a, k="# C")', make(Call, "f", (a,), (("k", make(Literal, "# C")),))),
        ("f(True, 'None')", make(Call, "f", (make(Literal, True), make(Literal, "None")), ())),
        ("||a||^2", make(Power, make(Norm, a, None), two)),
        ("||a||_1^2", make(Power, make(Norm, a, one), two)),
        ("||a||_1.5", make(Norm, a, make(Number, 1.5))),
        ("||a||_inf", make(Norm, a, make(Number, math.inf))),
        ("||a||_fro", make(Norm, a, make(Name, "fro"))),
        ("||||a||_1||_b", make(Norm, make(Norm, a, one), b)),
        ("||a*||b||||", make(Norm, make(Product, (a, make(Norm, b, None)), ("*",)), None)),
    ],
)
def test_expressions(text, tree):
    assert parse(text).objective == tree


@pytest.mark.parametrize(
    "name",
    "lambda λ ｘｐ β̂ x_1 _x minimizew overall info subject to st s Nonesuch and".split(),  # noqa: SIM905
)
def test_ordinary_names(name):
    assert parse(name).objective == make(Name, name)


def test_a_whole_model():
    assert parse("maximise a over a, b[], c[a, 3] s.t. 1 < a ≤ 2, b ≥ c") == make(
        Program,
        True,
        a,
        (
            make(Declaration, "a", None),
            make(Declaration, "b", ()),
            make(Declaration, "c", (a, three)),
        ),
        (make(Constraint, (one, a, two), ("<", "<=")), make(Constraint, (b, c), (">=",))),
    )


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("minimise(w)", "w"),
        ("w s.t. w >= 0 over w", "minimize w over w subject to w >= 0"),
        ("w, s.t.w >= 0", "w subject to w >= 0"),
        ("w over w, s.t. w >= 0,", "w over w subject to w >= 0"),
        ("w subject # these\n to w >= 0", "w s.t. w >= 0"),
        ("\ufeff# coding: x\nw # it's ( fine", "w"),
        ("w'@S'@w''", "w.T@S.T@w.T.T"),
        ("f(w', 'C')", 'f(w.T, "C")'),
        ("s.T + 2.T", "s' + 2'"),
        ("‖w‖_1", "||w||_1"),
        ("reshape(w, (2, 3),)", "reshape(w, [2, 3])"),
        ("X[(0, 1)]", "X[0, 1]"),
        ("1_000 + .5 + 2. + 1E-2", "1000 + 0.5 + 2 + 0.01"),
        ("a\u00a0+\tb", "a + b"),
    ],
)
def test_equal_spellings(text, plain):
    assert parse(text) == parse(plain)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "  # note\n\n  "])
@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("minimize;a;+ b;- c;over;a,;b;", "a + b - c over a, b"),
        ("a;s.t.;a >= 0;b <= 1;", "a s.t. a >= 0, b <= 1"),
        ("a s.t. a >= 0;-b <= 1", "a s.t. a >= 0, -b <= 1"),
        ("a s.t. a >= 0,;- b <= 1", "a s.t. a >= 0, -b <= 1"),
        ("a s.t. a >= b;(c) <= d;[1] <= a", "a s.t. a >= b, c <= d, [1] <= a"),
        ("a s.t. 1 >= ||a||;||b|| <= 1", "a s.t. 1 >= ||a||, ||b|| <= 1"),
        ("a s.t. a +;b <=;c", "a s.t. a + b <= c"),
        ("a s.t. (a;+ b) <= ||c;- a||", "a s.t. (a + b) <= ||c - a||"),
        ("a s.t. a >= 0;, b >= 0;over a;, b", "a over a, b s.t. a >= 0, b >= 0"),
    ],
)
def test_line_breaks(text, plain, newline):
    assert parse(text.replace(";", newline)) == parse(plain)


def test_spans_are_exact_and_balanced():
    program = parse(" (a+b)*+(c) - ||(x)'||_2^2 over x[n] s.t. (x[1:]) <= f(k=(1,)) # end")
    assert [str(node.span) for node in walk(program)] == [
        "(a+b)*+(c) - ||(x)'||_2^2 over x[n] s.t. (x[1:]) <= f(k=(1,))",
        "(a+b)*+(c) - ||(x)'||_2^2",
        *["(a+b)*+(c)", "a+b", "a", "b", "c"],
        *["||(x)'||_2^2", "||(x)'||_2", "(x)'", "x", "2", "2"],
        *["x[n]", "n"],
        *["(x[1:]) <= f(k=(1,))", "x[1:]", "x", "1:", "1", "f(k=(1,))", "(1,)", "1"],
    ]


# What a mistake is told


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("", "", "empty"),
        (" # nothing\n", "", "empty"),
        ("minimize", "", "objective is missing"),
        ("s.t. w >= 0", "s.t.", "minimize 0"),
        ("minimize: w", ":", "no colon"),
        ("min sumsq(w)", "min", "`minimize`"),
        ("Maximize w", "Maximize", "`maximize`"),
        ("w maximize", "maximize", "minimize objective over"),
        ("2w", "w", "`2*w`"),
        ("lam norm1(w)", "norm1", "`lam*norm1`"),
        ("2(w)", "(", "`*`"),
        ("lam ||w||_1", "||", "`*`"),
        ("[1 2]", "2", "comma"),
        ("w overall", "overall", "`over all`"),
        ("w OVER w", "OVER", "lower case"),
        ("sumsq（w）", "（", "Write `(`"),
        ("a − b", "−", "Write `-`"),
        ("a×b", "×", "Write `*`"),
        ("lam·w", "·", "Write `*`"),
        ("w²", "²", "Write `^2`"),
        ("‖w‖₁", "₁", "Write `_1`"),
        ("Xᵀ@y", "ᵀ", "Write `.T`"),
        ("||w||_∞", "∞", "Write `inf`"),
        ("a\u200b + b", "\u200b", "U+200B"),
        ("a\ud800", "\ud800", "U+D800"),
        ("w s.t. w = 0", "=", "`==`"),
        ("w s.t. w != 0", "!=", "convex"),
        ("w s.t. w =< 0", "=<", "`<=`"),
        ("w s.t. w > = 0", "> =", "`>=`"),
        ("f = sumsq(w)", "=", "no assignment"),
        ("sumsq(w) <= 1", "<=", "subject to"),
        ("sumsq(w), w >= 0", ",", "subject to"),
        ("w s.t. sum(w >= 0)", ">=", "inside brackets"),
        ("w s.t. w, b >= 0", "w", "no comparison"),
        ("w s.t.", "s.t.", "constraint must follow"),
        ("w s.t w >= 0", "s.t", "`s.t.`"),
        ("w such that w >= 0", "such", "`subject to`"),
        ("w s.t. w >= 0 s.t. w <= 1", "s.t.", "second list"),
        ("w s.t. w >= 0 and w <= 1", "and", "comma"),
        ("w s.t. w >= 0\n and w <= 1", "and", "comma"),
        ("w s.t. w >= 0; w <= 1", ";", "comma"),
        ("w s.t. w >= 0 w <= 1", "w", "comma"),
        ("w s.t. w in [0, 1]", "in", "0 <= w <= 1"),
        ("w s.t. w >= a\n + b", "+", "ambiguous"),
        ("w s.t. w >= a\n - b <= 1", "-", "ambiguous"),
        ("w s.t. A@w\n <= b", "<=", "end of that line"),
        ("sumsq(X@w - y", "(", "never closed"),
        ("sumsq(w s.t. w >= 0", "(", "never closed"),
        ("sumsq(w))", ")", "closes nothing"),
        ("w[0)", ")", "`]`"),
        ("||w + 1", "||", "never closed"),
        ("||f(w||", "||", "`)`"),
        ("w||", "||", "opening bars are missing"),
        ("|w|", "|", "abs(w)"),
        ("||w||_*", "_", "nuclear"),
        ("||w||_{1}", "{", "`||w||_1`"),
        ("||w||2", "2", "`||_2`"),
        ("||w|| _1", "_1", "no space"),
        ("||w, 1||", ",", "one expression"),
        ("np.sum(w)", "np.sum", "drop `np.`"),
        ("w.sum()", ".sum", "sum(w)"),
        ("X.dot(w)", ".dot", "@"),
        ("a .* b", ".*", "elementwise"),
        ("a // b", "//", "`/`"),
        ("a +", "+", "ends after"),
        ("a + * b", "*", "missing between"),
        ("a + over", "over", "keyword"),
        ("w[]", "]", "missing between"),
        ("w[()]", "()", "empty"),
        ("w[1:2:3:4]", ":", "two colons"),
        ("f(w, 'C)", "'", "never closed"),
        ("f(w, axis=0, axis=1)", "axis", "twice"),
        ("f(axis=0, w + 1)", "w + 1", "positional"),
        ("w over w, b, w[2]", "w[2]", "twice"),
        ("w over", "", "name of a variable"),
        ("w over inf", "inf", "reserved"),
        ("w over w b", "b", "commas"),
        ("w over w(3)", "(", "square brackets"),
        ("w over w >= 0", ">=", "subject to"),
        ("1e999*w", "1e999", "too large"),
        ("1e-999*w", "1e-999", "too small"),
    ],
)
def test_mistakes(text, place, words):
    error = refusal(text)
    assert str(error.span) == place
    assert words in f"{error.cause} {error.mend}"


def test_a_message_shows_the_line():
    assert str(refusal("sumsq(w)\n  + lam norm1(w)")).splitlines() == [
        "An operator is missing between `lam` and `norm1`.",
        "    line 2:   + lam norm1(w)",
        "                    ^^^^^",
        "To multiply, write `lam*norm1`.",
    ]


@pytest.mark.parametrize("text", [None, 1, b"w", ["w"]])
def test_text_must_be_a_string(text):
    assert "must be a str" in str(refusal(text))


# Limits

NESTINGS = {
    "parentheses": lambda n: "(" * n + "w" + ")" * n,
    "sums": lambda n: "(1 + " * n + "w" + ")" * n,
    "keywords": lambda n: "f(k=" * n + "w" + ")" * n,
    "bars": lambda n: "||" * n + "w" + "||" * n,
    "signs": lambda n: "-" * n + "w",
    "powers": lambda n: "w" + "^2" * n,
    "transposes": lambda n: "w" + "'" * n,
    "indexes": lambda n: "w" + "[0]" * n,
}


@pytest.mark.parametrize("nest", NESTINGS.values(), ids=NESTINGS)
def test_nesting(nest):
    deepest = parse(nest(100))
    assert parse(str(deepest)) == pickle.loads(pickle.dumps(deepest)) == deepest
    for depth in (101, 100_000):
        assert "100 deep" in refusal(nest(depth)).cause


def test_kinds_of_nesting_add_up():
    assert "100 deep" in refusal("-(" * 40 + "w" + ")'^2" * 40).cause


@pytest.mark.parametrize("operator", ["+", "*"])
def test_terms(operator):
    assert len(parse(operator.join(["abs(w - 1e-3)"] * 10_000)).objective.operands) == 10_000
    assert "10,000 terms" in refusal(operator.join(["w"] * 10_001)).cause


def test_comparisons():
    assert "10,000 comparisons" in refusal("w s.t. " + "w >= 0\n" * 10_001).cause


def test_parentheses_that_only_group_hide_no_terms():
    half = "(" + "+".join(["w"] * 5_001) + ")"
    for text in f"{half} + {half}", f"-({half} - {half}) s.t. w >= 0":
        assert "10,000 terms" in refusal(text).cause
    assert parse(f"{half}^2 + 2*{half} + {half}*2 + abs{half} + {half} s.t. {half} >= {half}")


LONG = "[" + "1," * 40 + "1]@w"


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("+".join([LONG] * 10_001), "10,000 terms"),
        ("+".join(["(" + "w+" * 5_000 + "w)"] * 90), "10,000 terms"),
        ("w s.t. " + f"{LONG} <= 1\n" * 10_001, "10,000 comparisons"),
        ("+".join([LONG] * 9_999) + "+" + "(" * 101 + "w" + ")" * 101, "100 deep"),
    ],
    ids=["long terms", "groups", "comparisons", "nesting"],
)
def test_a_long_text_past_a_limit_is_not_parsed(text, limit, monkeypatch):
    monkeypatch.delattr("proxdsl.syntax.parser.Scanner")
    assert limit in refusal(text).cause


def test_length():
    assert parse("w #".ljust(1_000_000)) == parse("w")
    for text in ("w #".ljust(1_000_001), "λ" * 500_001):
        error = refusal(text)
        assert "1 MB" in error.cause
        assert len(str(error)) < 500


def test_a_message_shortens_a_long_token():
    assert len(str(refusal("2 " + "w" * 100_000))) < 1000


# State


def test_a_repeated_text_is_parsed_once():
    assert parse("a + b") is parse(" ".join("a+b"))


def test_copies_keep_their_spans():
    program = parse("f( a,k=[1] ) s.t. a[1:]>=0")
    for twin in (pickle.loads(pickle.dumps(program)), copy.deepcopy(program)):
        assert twin == program
        assert [node.span for node in walk(twin)] == [node.span for node in walk(program)]
    assert b"lark" not in pickle.dumps(program)


def test_threads():
    texts = [" + ".join(f"||w{i}[{j}]||_1" for j in range(100)) for i in range(16)]
    with ThreadPoolExecutor(8) as pool:
        assert [str(program.objective) for program in pool.map(parse, texts)] == texts


def test_an_installed_package_loads_lark_and_its_own_grammar_at_the_first_parse(tmp_path):
    shutil.copytree(ROOT / "proxdsl", tmp_path / "proxdsl")
    shutil.copytree(ROOT / "grammar", tmp_path / "proxdsl" / "grammar")
    script = """
import os, sys
from proxdsl import syntax
assert os.path.samefile(syntax.__path__[0], "proxdsl/syntax") and "lark" not in sys.modules
syntax.parse("w")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


# Properties

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def nodes(kind, *fields):
    return st.builds(kind, *fields, span=st.just(NOWHERE))


def tuples(items, least=0):
    return st.lists(items, min_size=least, max_size=3).map(tuple)


def chains(kind, operands, operators):
    links = tuples(st.tuples(operands, st.sampled_from(operators.split())), least=2)
    return links.map(lambda ls: make(kind, tuple(x for x, _ in ls), tuple(o for _, o in ls[1:])))


def operations(inner):
    bound = st.none() | inner
    return st.one_of(
        chains(Sum, inner, "+ -"),
        chains(Product, inner, "* / @"),
        nodes(Negate, inner),
        nodes(Power, inner, inner),
        nodes(Transpose, inner),
        nodes(List, tuples(inner)),
        nodes(Index, inner, tuples(inner | nodes(Slice, bound, bound, bound), least=1)),
        nodes(Call, words, tuples(inner), st.dictionaries(words, inner, max_size=2).map(pairs)),
        nodes(Norm, inner, st.none() | numbers | names),
    )


def pairs(mapping):
    return tuple(mapping.items())


words = st.sampled_from(["w", "s", "T", "e", "λ", "_1", "subject", "to", "overall"])
names = nodes(Name, words)
numbers = nodes(Number, st.floats(min_value=0.0))
literals = nodes(Literal, st.sampled_from([True, False, None, "", "C", "'", '"', "# \\"]))
expressions = st.recursive(names | numbers | literals, operations, max_leaves=8)
programs = nodes(
    Program,
    st.booleans(),
    expressions,
    st.lists(nodes(Declaration, words, st.none() | tuples(names)), max_size=1).map(tuple),
    tuples(chains(Constraint, expressions, "<= >= == < >")),
)


@seeded
@given(programs)
def test_printing_round_trips_and_each_span_parses_to_its_node(program):
    parsed = parse(str(program))
    assert parsed == program
    for node in walk(parsed.objective):
        if not isinstance(node, Slice):
            assert parse(str(node.span)).objective == node


FRAGMENTS = """
    w s f( 2 1e . .T ' " + - * / ^ ( ) [ ] || | _ , : = < > == ! # ² ≤ inf None over s.t. minimize
"""
fragments = st.sampled_from([*FRAGMENTS.split(), " ", "\n"]) | st.characters()
openings = st.sampled_from(["", "w", "f(w", "||w||", "w over w", "w s.t. w <= 1"])


@settings(seeded, max_examples=500)
@given(openings, st.lists(fragments, max_size=6))
def test_any_text_gives_a_tree_or_a_located_error(opening, rest):
    text = opening + "".join(rest)
    try:
        program = parse(text)
    except ModelError as error:
        assert error.span.text == text
        assert 0 <= error.span.start <= error.span.end <= len(text)
        assert error.cause
        assert error.mend
    else:
        assert parse(str(program)) == program

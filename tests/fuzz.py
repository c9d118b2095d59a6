"""Random texts, most of them wrong. Each must give a model, or an error with a place and a mend.

`python tests/fuzz.py COUNT [FIRST_SEED]` runs many, with caps on memory and on each one's time.
"""

import random
import re
import sys
import time
import traceback
from collections import Counter
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

from proxdsl import Infeasible, ModelError, Problem, Smooth, SolveError, parse
from proxdsl.atoms import FUNCTIONS

X = np.array([[1.0, 0], [0, 1], [1, 1]])
DATA = {
    "X": X,
    "y": np.array([3, 0.5, 3.5]),
    "v": np.array([3.0, -1]),
    "S": np.array([[2.0, 1], [1, 2]]),
    "labels": np.array([0, 1, 1]),
    "lam": 0.5,
    "n": 3,
    "column": np.ones((3, 1)),
    "row": np.ones((1, 2)),
    "thin": sparse.csr_array(X),
    "diagonal": sparse.csc_array(np.eye(2)),
    "L": aslinearoperator(X),
    "table": pd.DataFrame(X, list("abc"), list("pq")),
    "series": pd.Series([1.0, 2], list("pq")),
    "mask": [True, False],
    "groups": {"a": [0], "b": [0, 1]},
    "words": ["a", "b"],
    "holed": np.array([1, np.nan]),
    "word": "same",
    "nothing": None,
    "f": Smooth(lambda x: np.sum(x * x), lambda x: 2 * x),
}
USUAL = ["w", "w", "w", "(X@w - y)", "(w - v)", "W", "X", "y", "v", "S", "lam", "1", "2"]
ODD = [*DATA, "b", "0", "-1", "0.5", "3", "inf", "1e308", "1e-320", "30000", "1e9", "1e19"]
ODD += ['"C"', '"wrap"', '"fro"', '""', "None", "True", "[]", "[0, 1]", "[[0], [1]]", "()"]
SYMBOLS = (
    "+ - * / @ ^ ** ' .T ( ) [ ] || ‖ _ , : = == <= > ≥ # \" . \\ \n \0 ² \ud800 over s.t. maximize"
)
NAMES = sorted(FUNCTIONS)


class Writer(random.Random):
    def expression(self, depth):
        if depth <= 0 or self.random() < 0.2:
            return self.choice(ODD if self.random() < 0.3 else USUAL)
        inner, other = self.expression(depth - 1), self.expression(depth - 2)
        if self.random() < 0.55:
            return self.call(inner, depth)
        return self.choice(
            [
                f"({inner} {self.choice('+-*/@^')} {other})",
                f"({other} {self.choice('+-*/@')} {inner})",
                f"{inner}[{self.index()}]",
                f"{inner}[{self.index()}, {self.index()}]",
                self.choice([f"-{inner}", f"{inner}.T", f"[{inner}, {other}]", f"||{inner}||"]),
                f"||{inner}||_{self.choice(['0', '1', '1.5', 'inf', 'F', 'n', 'v', 'w'])}",
            ]
        )

    def call(self, inner, depth):
        name = self.choice([*NAMES, "f"])
        _, *parameters = FUNCTIONS.get(name, FUNCTIONS["abs"]).signature.parameters.values()
        arguments = [inner]
        for parameter in parameters:
            value = self.expression(depth - 2)
            if parameter.name == "axis" and self.random() < 0.8:
                value = self.choice(["0", "1", "-1"])
            if parameter.default is parameter.empty and parameter.kind != parameter.KEYWORD_ONLY:
                arguments.insert(self.choice([0, *[len(arguments)] * 4]), value)
            elif self.random() < 0.5:
                arguments.append(f"{parameter.name}={value}")
        return f"{name}({', '.join(arguments)})"

    def index(self):
        one, other = self.expression(0), self.choice(["0", "1", "-1", "None"])
        return self.choice([":", "0", "1:", "None", one, f"{one}:", f"{other}::{one}"])

    def model(self):
        def term():
            return f"{self.choice(['sum', 'sum', 'sumsq', 'norm1', ''])}({self.expression(3)})"

        text = self.choice([f"sumsq(X@w - y) + {term()}", f"{term()} + {term()}", term()])
        text = self.choice(["", "", "", "", "maximize -"]) + text
        if self.random() < 0.3:
            relation = self.choice(["<=", "<=", "<", ">=", "=="])
            text += f" s.t. {self.expression(2)} {relation} {self.expression(1)}"
        sizes = {"w": ["", "[2]"], "W": ["", "[2, 2]", "[3, 2]"], "b": ["", "[]"]}
        for own in sizes.values():
            own += own * 5 + [f"[{self.choice(ODD)}]"]
        used = [
            name + self.choice(sizes[name]) for name in sizes if re.search(rf"\b{name}\b", text)
        ]
        return f"{text} over {', '.join(used)}" if used else text

    def mistyped(self, text):
        tokens = re.findall(r"\w+|.", text)
        for _ in range(self.randint(1, 3)):
            place = self.randrange(len(tokens) + 1)
            stray = self.choice([*SYMBOLS.split(" "), *tokens, chr(self.randrange(0x3000))])
            tokens[place : place + self.randint(0, 2)] = [stray] * self.randint(0, 1)
        return "".join(tokens)


def text_for(seed):
    writer = Writer(seed)
    return writer.mistyped(writer.model()) if seed % 4 == 0 else writer.model()


def outcome(text):
    """What became of the text. Anything that a user should never meet is raised."""
    try:
        assert parse(str(parse(text))) == parse(text)
        problem = Problem(text, DATA)
    except ModelError as error:
        assert error.span.text == text and 0 <= error.span.start <= error.span.end <= len(text)
        assert error.cause and error.mend and "^" in str(error)
        return "refused"
    except Infeasible:
        return "infeasible"
    assert problem._repr_latex_()
    with suppress(ModelError, SolveError):
        assert problem.explain()
        assert repr(problem.solve(max_iter=3))
        compile(problem.emit(), "emitted", "exec")
    return "model"


def run_capped(seeds, memory=3 * 2**30, seconds=10):
    import resource
    import signal

    def too_slow(*_):
        if time.thread_time() - began > seconds:  # the compiler's thread is not the text's fault
            raise TimeoutError

    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    signal.signal(signal.SIGPROF, too_slow)
    counts = Counter()
    for seed in seeds:
        began = time.thread_time()
        signal.setitimer(signal.ITIMER_PROF, seconds, 1)
        try:
            counts[outcome(text := text_for(seed))] += 1
        except Exception as error:
            counts["faults"] += 1
            place = traceback.extract_tb(error.__traceback__)[-1]
            cause = error.__context__ if isinstance(error, AssertionError) else None
            print(
                f"{place.name}:{place.lineno} {cause or error!r:.110} | {seed} {text!a}", flush=True
            )
    signal.setitimer(signal.ITIMER_PROF, 0)
    return counts


if __name__ == "__main__":
    count, first = map(int, [*sys.argv[1:], 0][:2])
    print(found := dict(run_capped(range(first, first + count))))
    sys.exit("faults" in found)

"""The laws that every atom obeys, at every scale, and each function's agreement with CVXPY."""

import importlib
import inspect
import itertools
import re
import runpy
import sys
from pathlib import Path

import cvxpy as cp
import numpy as np
import oracle
import pytest

import proxdsl
from proxdsl.arrays import EPSILON, filled
from proxdsl.atoms import FUNCTIONS
from proxdsl.atoms.log_det import NegativeLogDet
from proxdsl.atoms.user import UserSmooth
from proxdsl.calculus import Weighted
from proxdsl.expression import Atom, Groups, Variable
from proxdsl.model import bind, outline_of
from proxdsl.model.evaluator import Evaluator
from proxdsl.model.terms import evaluate
from proxdsl.split import split

ROOT = Path(__file__).parents[1]
SCALES = [1e-8, 1e-4, 0.1, 1.0, 10.0, 1e4, 1e8]
ROUNDING = 256 * EPSILON
UNDERFLOW = 1e-290
CONVEX = oracle.SOLVABLE | oracle.COMPOSED

pytestmark = pytest.mark.usefixtures("quiet_floats")


@pytest.fixture
def quiet_floats():
    with np.errstate(all="ignore"):  # as in a solve
        yield


# ---- From the oracle's texts to atoms


def variable_in(text):
    (name,) = outline_of(text).first_use.keys() & oracle.VARIABLES.keys()
    return name, oracle.VARIABLES[name].shape


def expression_of(text, **data):
    """The text as an expression, and its variable. `data` may make that a constant."""
    outline, (name, shape) = outline_of(text), variable_in(text)
    evaluator, variable = Evaluator(outline, oracle.DATA | data), Variable(name, shape)
    evaluator.variables = {} if data else {name: variable}
    return evaluator.value(outline.program.objective), variable


def atoms_of(text):
    """Each atom in an expression, with the size of its argument."""
    pending = [expression_of(text)[0]]
    while pending:
        for application, _ in pending.pop().applications():
            pending.append(application.argument)
            yield application.atom, application.argument.size


def atoms_of_constraint(text):
    model = bind(outline_of(f"0 s.t. {text}"), {}, variable_in(f"0 s.t. {text}")[1])
    penalty, size = split(model).task.objective.penalty, model.variables[0].size
    while not isinstance(penalty, Weighted):
        penalty = penalty.inner
    return [(term.atom, size) for term in model.every_term()] + [(penalty.atom, size)]


ATOMS = [(text, *pair) for text in (*CONVEX, *oracle.NONCONVEX) for pair in atoms_of(text)] + [
    (text, *pair)
    for text in (*oracle.CONSTRAINTS, oracle.CARDINALITY)
    for pair in atoms_of_constraint(text)
]


def test_every_function_has_a_line():
    texts = (*CONVEX, *oracle.NONCONVEX)
    called = {FUNCTIONS.get(name) for text in texts for name in outline_of(text).called}
    assert [name for name, definition in FUNCTIONS.items() if definition not in called] == []


def test_every_atom_has_a_line():
    modules = [module for name, module in sys.modules.items() if name.startswith("proxdsl.")]
    classes = {
        kind for module in modules for _, kind in inspect.getmembers(module, inspect.isclass)
    }
    reached = {kind for _, atom, _ in ATOMS for kind in type(atom).__mro__}
    assert {kind for kind in classes if issubclass(kind, Atom)} - reached == set()


# ---- The laws


class Sampler:
    """An atom as one function of a vector, with points of about the size `scale` to try it at."""

    def __init__(self, atom, size, scale):
        self.atom, self.size, self.scale = atom, size, scale
        self.random = np.random.default_rng(0)
        self.count = np.size(atom.value(np, np.ones(size)))

    def value(self, x):
        return np.sum(self.atom.value(np, x))

    def conjugate(self, v):
        return np.sum(self.atom.conjugate(np, v))

    def anywhere(self):
        return self.scale * self.random.standard_normal(self.size)

    def inside(self):
        """A point in the domain, and short of overflow."""
        if (centre := self.atom.interior()) is not None:
            return self.scale * (centre + self.random.uniform(-0.3, 0.3, self.size))
        x = self.anywhere()
        return x if self.value(x) < 1e100 else 50 * x / np.abs(x).max()

    def steps(self):
        """Steps in the units that suit a norm, a square and a logarithm: one for each block."""
        units = {self.scale, 1.0, self.scale**2}
        if isinstance(self.atom, NegativeLogDet):  # else eigenvalues differ by more than 1e16
            units = {self.scale**2}
        for unit, size in itertools.product(units, (0.05, 20.0)):
            sizes = size * unit * self.random.uniform(0.5, 1.5, self.count)
            yield sizes if self.count > 1 else sizes[0]

    def proxes(self, step):
        """Points v near each other and far apart, each with its prox and that's subgradient."""
        first = self.anywhere()
        for v in (first, first + self.anywhere() / 100, self.anywhere()):
            u = self.atom.prox(np, v, step)
            spread = self.atom.blocks.spread(step)
            yield u, (v - u) / spread, ROUNDING * (np.abs(v).max() + np.abs(u)) / spread


def at_most(small, large, *terms):
    """small <= large, but for the rounding of these terms."""
    return small <= large + ROUNDING * sum(np.sum(np.abs(term)) for term in terms)


def close(left, right, size):
    return np.all(np.abs(left - right) <= ROUNDING * size)


LAWS = []


def law(*needs, convex=True):
    """Registers a law for the atoms that have these methods or traits."""

    def register(check):
        def applies(atom):
            return all(getattr(atom, need, False) for need in needs) and (atom.convex or not convex)

        LAWS.append((check, applies))
        return check

    return register


@law(convex=False)
def no_method_gives_nan_or_writes_to_its_argument(atom, at):
    for x in (at.anywhere(), np.zeros(at.size)):
        x.flags.writeable = False
        assert np.all(atom.value(np, x) > -np.inf)
        if hasattr(atom, "conjugate"):
            assert np.all(atom.conjugate(np, x) > -np.inf)
        if hasattr(atom, "gradient") and atom.interior() is None:
            assert not np.isnan(atom.gradient(np, x) + atom.curvature(np, x)).any()
        for step in (0.0, 1e-300, 1e100) if hasattr(atom, "prox") else ():
            assert np.isfinite(atom.prox(np, x, step)).all()


@law()
def chords_lie_above_the_graph(atom, at):
    a, b = at.inside(), at.inside()
    ends = atom.value(np, a), atom.value(np, b)
    assert np.isfinite(ends).all()
    assert np.all(at_most(atom.value(np, (a + b) / 2), sum(ends) / 2, *ends))


@law("gradient")
def differences_lie_between_the_slopes_at_their_ends(atom, at):
    for length in (1e-1, 1e-3, 1e-5):
        a = at.inside()
        b = a + length * np.abs(a).max() * at.random.uniform(-1, 1, at.size)
        values = atom.value(np, a), atom.value(np, b)
        slopes = [atom.blocks.total(atom.gradient(np, x) * (b - a)) for x in (a, b)]
        size = np.abs(values).sum(axis=0) + atom.blocks.total(np.abs(a * atom.gradient(np, a)))
        noise = ROUNDING * size + UNDERFLOW
        assert np.all(slopes[0] - noise <= values[1] - values[0])
        assert np.all(values[1] - values[0] <= slopes[1] + noise)


@law("gradient")
def the_hessian_is_the_gradients_derivative(atom, at):
    x = at.inside()
    product, curvature = atom.hessian(np, x), filled(atom.curvature(np, x), at.size)
    if isinstance(atom, UserSmooth):  # it has only an estimate of the size
        assert 0.1 < curvature[0] / (12 * x**2).max() < 10
        return
    for i, unit in enumerate(np.eye(at.size)):
        length = 1e-6 * abs(x[i])
        ahead, behind = (atom.gradient(np, x + side * length * unit) for side in (1, -1))
        noise = ROUNDING * np.abs(ahead).max() / length + UNDERFLOW
        expected = (ahead - behind) / (2 * length)
        assert product(unit) == pytest.approx(expected, rel=1e-5, abs=noise)
        assert curvature[i] == pytest.approx(product(unit)[i], rel=1e-9, abs=noise)


@law("gradient", "conjugate")
def fenchel_young_is_tight_just_at_the_gradient(atom, at):
    x = at.inside()
    v = atom.gradient(np, x)
    terms = at.value(x), at.conjugate(v), -v @ x
    assert abs(sum(terms)) <= ROUNDING * (sum(map(abs, terms)) + np.abs(v) @ np.abs(x))
    # The others may be outside the conjugate's domain, and then it has to say so.
    for other in (atom.gradient(np, at.inside()), -v, 3 * v, v + at.anywhere()):
        assert at_most(other @ x, at.value(x) + at.conjugate(other), at.value(x), other * x)


@law("prox")
def the_prox_moves_along_a_subgradient(atom, at):
    for step in at.steps():
        for (u, slope, error), (w, _, _) in itertools.permutations(at.proxes(step), 2):
            tangent = at.value(u) + slope @ (w - u) - error @ np.abs(w - u)
            assert np.isfinite(at.value(u))
            assert at_most(tangent, at.value(w), at.value(u), np.abs(slope) * np.abs([u, w]).max())


@law("prox", "gradient")
def the_prox_is_an_implicit_gradient_step(atom, at):
    for step in at.steps():
        for u, slope, error in at.proxes(step):
            free = np.abs(u) > UNDERFLOW  # not at the domain's edge, nor lost to underflow
            noise = error + ROUNDING * np.abs(atom.hessian(np, u)(np.abs(u)))
            assert np.all((np.abs(atom.gradient(np, u) - slope) <= noise)[free])


@law("prox", "conjugate")
def moreau_the_rest_of_v_is_the_conjugates_prox(atom, at):
    """It is, just if the prox u is a subgradient of the conjugate at (v - u) / step."""
    for step in at.steps():
        for u, slope, error in at.proxes(step):
            if hasattr(atom, "gradient"):  # the same, with the digits that v - u cancels
                slope = np.where(np.abs(u) > UNDERFLOW, atom.gradient(np, u), slope)
                noise = error @ np.abs(u)
            else:  # u and the slope each carry the rounding error of v
                noise = error @ (np.abs(u) + np.abs(slope) * np.max(step)) + at.conjugate(error)
            terms = at.value(u), at.conjugate(slope), -slope @ u
            assert abs(sum(terms)) <= ROUNDING * sum(map(abs, terms)) + noise


@law("prox", "conjugate")
def flat_and_gauge_lead_into_the_conjugates_domain(atom, at):
    v = at.anywhere()
    flat = filled(atom.flat(np, v), at.size)
    x = at.inside()
    assert at_most(at.value(x + flat), at.value(x), at.value(x))
    assert close(flat @ (v - flat), 0.0, v @ v)
    # Half way to a point that is inside, because the domain's edge may be open.
    edge = (v - flat) / atom.blocks.spread(np.maximum(atom.gauge(np, v), 1.0))
    inner = atom.gradient(np, x) if hasattr(atom, "gradient") else 0.0
    share = min(0.5, np.abs(inner).max() / np.abs(edge).max(initial=1e-300), 1 / at.scale)
    assert np.isfinite(at.conjugate(share * edge + (1 - share) * inner))


@law("homogeneous")
def the_gauge_is_the_least_step_that_leaves_only_the_flat_part(atom, at):
    v = at.anywhere()
    flat, gauge, size = filled(atom.flat(np, v), at.size), atom.gauge(np, v), np.abs(v).max()
    assert close(at.value(flat), 0.0, size)
    assert close(flat @ (v - flat), 0.0, v @ v)
    assert close(atom.prox(np, v, (1 + 1e-9) * gauge + 1e-300), flat, size)
    left = atom.blocks.largest(np.abs(atom.prox(np, v, 0.999 * gauge) - flat))
    assert np.all((left > ROUNDING * size) == (gauge > 0))


@law("homogeneous")
def moreau_the_rest_of_v_is_in_the_dual_ball(atom, at):
    for step in at.steps():
        for u, slope, error in at.proxes(step):
            assert np.all(np.abs(atom.flat(np, slope)) <= error.max())
            assert np.max(atom.gauge(np, slope)) <= 1 + error.sum() + ROUNDING
            assert abs(at.value(u) - slope @ u) <= ROUNDING * at.value(u) + error @ np.abs(u)


@law(convex=False)
def the_declared_traits_hold(atom, at):
    x = at.inside()
    value, size = atom.value(np, x), np.abs(atom.value(np, x)).max() + np.abs(x).max()
    assert atom.formula
    assert np.all(atom.sign * value >= 0)
    nudge = np.abs(x) * at.random.uniform(0, 0.1, at.size)
    uphill = {"increasing": nudge, "decreasing": -nudge, "outward": np.sign(x) * nudge}
    if atom.monotone:
        assert np.all(at_most(value, atom.value(np, x + uphill[atom.monotone]), value))
    if atom.even:
        assert close(atom.value(np, -x), value, size)
    if atom.homogeneous:
        assert atom.sign == 1
        assert close(atom.value(np, 3 * x), 3 * value, size)
    if atom.radial:
        other = at.anywhere()
        stretch = np.sqrt(atom.blocks.total(x * x) / atom.blocks.total(other * other))
        assert close(atom.value(np, other * atom.blocks.spread(stretch)), value, size)
    if atom.quadratic:
        assert np.all(atom.hessian(np, x)(nudge) == atom.hessian(np, at.inside())(nudge))
    if isinstance(atom.blocks, Groups):
        assert np.shape(value) == (atom.blocks.count,)


@law("gradient")
def it_is_asymptotic_just_if_it_can_fall_for_ever(atom, at):
    start = np.zeros(at.size) if atom.interior() is None else filled(atom.interior(), at.size)

    def falls(direction):
        *near, far = (at.value(start + t * direction) for t in (0, 2, 4, 8, 16, 1e12))
        return np.all(np.diff(near) < 0) and far <= near[-1]

    assert atom.asymptotic == any(map(falls, [*np.eye(at.size), *-np.eye(at.size)]))


@law("fusing")
def a_subgradient_survives_any_increasing_map_of_the_entries(atom, at):
    for step in at.steps():
        (u, slope, error), *others = at.proxes(step)
        moved = np.clip(u, -at.scale / 2, at.scale / 3)
        for w, _, _ in others:
            tangent = at.value(moved) + slope @ (w - moved) - error @ np.abs(w - moved)
            assert at_most(tangent, at.value(w), at.value(moved), slope * at.scale)


@law("level_bounds")
def level_bounds_are_where_the_value_meets_the_bound(atom, at):
    x = at.inside()
    bound = atom.value(np, x)
    for end in atom.level_bounds(bound):
        end = filled(end, at.size)
        value = atom.value(np, np.where(np.isfinite(end), end, x))
        assert value == pytest.approx(bound, rel=1e-12, abs=0)
    lower, upper = atom.level_bounds(bound + np.abs(bound) / 100)
    assert np.all((lower <= x) & (x <= upper) | atom.blocks.spread(bound == 0))


def check_laws(atom, size):
    for (check, applies), scale in itertools.product(LAWS, SCALES):
        if applies(atom):
            try:
                check(atom, Sampler(atom, size, scale))
            except AssertionError as error:
                error.add_note(f"{check.__name__} fails at the scale {scale:g}")
                raise


@pytest.mark.parametrize(
    ("atom", "size"),
    [pytest.param(atom, size, id=f"{type(atom).__name__} in {text}") for text, atom, size in ATOMS],
)
def test_laws(atom, size):
    check_laws(atom, size)


# ---- Each function against its line in the oracle


def random_point(name, shape, positive=False):
    point = np.random.default_rng(1).standard_normal(shape)
    if name == "T":
        return point @ point.T + np.eye(3) if positive else point + point.T
    return np.abs(point) if positive else point


def check_value(text, expected):
    name, shape = variable_in(text)
    point = oracle.VARIABLES[name].value = random_point(name, shape, bool(expected.domain))
    ours, variable = expression_of(text)
    value = evaluate(ours.parts, ours.flat_offset(), {variable: point.ravel()})
    assert ours.shape == expected.shape
    assert np.ravel(value) == pytest.approx(np.ravel(expected.value), rel=1e-12, abs=1e-14)
    on_constants = expression_of(text, **{name: point})[0].offset
    assert on_constants == pytest.approx(expected.value, rel=1e-12, abs=1e-14)
    assert ours.curvature() == expected.is_convex() - expected.is_concave()
    assert np.all(ours.sign() * value >= 0)


def check_solution(text, expected):
    name, shape = variable_in(text)
    v, sign = random_point(name, shape), 1 if expected.is_convex() else -1
    best = oracle.optimum(sign * cp.sum(expected) + cp.sum_squares(oracle.VARIABLES[name] - v))
    model = f"{sign}*sum({text}) + sumsq({name} - v) over {name}{list(shape)}"
    for method in ("auto", "fista"):
        result = proxdsl.solve(model, oracle.DATA, v=v, method=method, tol=1e-8)
        assert result.value == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("text", CONVEX)
def test_value_and_curvature_match_cvxpy(text):
    check_value(text, CONVEX[text])


@pytest.mark.parametrize("text", oracle.SOLVABLE)
def test_solution_matches_cvxpy(text):
    check_solution(text, oracle.SOLVABLE[text])


@pytest.mark.parametrize("text", oracle.CONSTRAINTS)
def test_projection_matches_cvxpy(text):
    name, shape = variable_in(f"0 s.t. {text}")
    v, variable = random_point(name, shape), oracle.VARIABLES[name]
    best = oracle.optimum(cp.sum_squares(variable - v), [oracle.CONSTRAINTS[text]])
    variable.value = proxdsl.prox(f"0 s.t. {text}", v)
    assert np.max(oracle.CONSTRAINTS[text].violation()) < 1e-12
    assert np.sum((variable.value - v) ** 2) == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("text", oracle.NONCONVEX)
def test_nonconvex_prox_beats_a_grid(text, scale):
    ((atom, size),), penalty = atoms_of(text), oracle.NONCONVEX[text]
    at = Sampler(atom, size, scale)
    for step in at.steps():
        v = 2 * at.anywhere()
        u = atom.prox(np, v, step)
        candidates = np.vstack([u, np.linspace(0, 1, 2001)[:, None] * v])
        costs = penalty(np.abs(candidates)) + (candidates - v) ** 2 / (2 * step)
        assert np.all(costs[0] <= costs[1:].min(axis=0) * (1 + ROUNDING))
        assert atom.value(np, v) == pytest.approx(penalty(np.abs(v)), rel=1e-12, abs=0)


@pytest.mark.parametrize("scale", SCALES)
def test_cardinality_prox_beats_every_support(scale):
    atom, size = atoms_of_constraint(oracle.CARDINALITY)[-1]
    at = Sampler(atom, size, scale)
    for step in at.steps():
        v = at.anywhere()
        u, costs = atom.prox(np, v, step), v * v / step
        least = min(np.delete(costs, kept).sum() for kept in itertools.combinations(range(size), 2))
        assert np.count_nonzero(u) == 2
        assert np.sum((u - v) ** 2 / step) == pytest.approx(least, rel=1e-12, abs=0)


# ---- The manual


def test_the_reference_is_current():
    script = ROOT / "docs" / "atom_reference.py"
    page = runpy.run_path(str(script))["reference"]()
    assert page == script.with_name("atoms.md").read_text("utf-8"), f"run `python {script}`"


@pytest.fixture
def example_atom(tmp_path, monkeypatch):
    """The manual's code blocks, with the first installed as a module of `proxdsl.atoms`."""
    page = (ROOT / "docs" / "adding-an-atom.md").read_text("utf-8")
    module, *others = re.findall(r"```(?:python|text)\n(.*?)```", page, re.DOTALL)
    (tmp_path / "pseudo_huber.py").write_text(module, "utf-8")
    monkeypatch.setattr(proxdsl.atoms, "__path__", [*proxdsl.atoms.__path__, str(tmp_path)])
    importlib.import_module("proxdsl.atoms.pseudo_huber")
    yield others
    del FUNCTIONS["pseudo_huber"], sys.modules["proxdsl.atoms.pseudo_huber"]
    del proxdsl.atoms.pseudo_huber


def test_the_manuals_new_atom_needs_one_module_and_one_line(example_atom):
    line, usage = example_atom
    ((text, expected),) = eval(f"{{{line}}}", vars(oracle)).items()
    ((atom, size),) = atoms_of(text)
    check_laws(atom, size)
    check_value(text, expected)
    check_solution(text, expected)
    exec(usage, names := {})
    assert names["result"].gap <= 1e-6

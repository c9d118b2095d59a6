"""Generated models, against CVXPY and against their twins."""

import re

import pytest
from generated import DESIGNS, LOSSES, PENALTIES, SEPARABLE, RandomModel, generate, judged
from generated.disguises import DISGUISES
from generated.verdicts import UNSOLVED, is_wrong, outcome, relation, twin_of
from oracle import optimum

import proxdsl
from proxdsl.atoms.registry import FUNCTIONS


def check(model, method):
    result = proxdsl.solve(model.text, model.data, method=method)
    best = optimum(model.objective, model.constraints)
    assert result.status == "optimal"
    assert result.gap <= 1e-6
    assert result.value == pytest.approx(model.value_at(result), rel=1e-9)
    assert result.value == pytest.approx(best, rel=1e-6)
    return result


@pytest.mark.parametrize("method", ["auto", "fista"])
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss_takes_every_penalty(loss, penalty, method):
    result = check(generate(loss, penalty, seed=0), method)
    if method == "auto" and penalty in SEPARABLE:
        assert result.method == "working_set"


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("penalty", SEPARABLE)
def test_working_sets_take_awkward_columns(penalty, design):
    check(generate("squares", penalty, seed=1, design=design), "working_set")


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_random_models_and_their_twins(first):
    verdicts = []
    for model in map(RandomModel, range(first, first + 50)):
        verdicts.append((ours := judged(model, max_iter=1500)).status)
        if ours.status != UNSOLVED:
            twin, kind = twin_of(model, ours)
            verdicts.append(relation(model, ours, twin, outcome(twin, max_iter=1500)))
            assert not is_wrong(verdicts[-1]), f"{verdicts[-1]}: seed {model.seed}, {kind}"
    assert verdicts.count(UNSOLVED) <= 2


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(405186, id="the rounding of a point that ran off excuses no gap"),
        pytest.param(409721, id="no way falls by entries that duplicate columns hide"),
        pytest.param(404419, id="a constraint holds to tol of its bound"),
        pytest.param(816290, id="tol holds with the constant that a rewrite takes out"),
        pytest.param(700381, id="one sum may have two constants that differ by rounding"),
        pytest.param(832013, id="a move up to a bound is no part of a ray"),
        pytest.param(905236, id="a value that is lost in rounding is not optimal"),
    ],
)
def test_these_get_no_false_proof(seed):
    assert judged(RandomModel(seed)).status == "optimal"


@pytest.mark.parametrize(
    ("seed", "kind"),
    [
        pytest.param(500124, "rescaled", id="the slope at a singular log_det excuses no gap"),
        pytest.param(800487, "shifted", id="a tiny part of a way is not falling for ever"),
        pytest.param(801660, "sparse", id="nor is a short way downhill"),
        pytest.param(804019, "shifted", id="an affine set takes steps that have underflowed"),
        pytest.param(809959, "shifted", id="a linear term's rounding makes no ray"),
        pytest.param(810847, "rescaled", id="a dual point's rounding makes no contradiction"),
        pytest.param(821281, "rescaled", id="a linear term drives no constant column away"),
        pytest.param(824206, "rescaled", id="repeated equations contradict nothing"),
        pytest.param(826657, "fenced", id="the origin is tried once"),
        pytest.param(851508, "rescaled", id="there is no fall from an infinite value"),
    ],
)
def test_these_twins_get_no_false_proof(seed, kind):
    judged(RandomModel(seed, RandomModel(seed).disguise.kinds ^ {kind}))


def test_huge_trial_values_are_not_blamed_on_the_data():
    assert judged(RandomModel(405486), max_iter=200).status in ("optimal", UNSOLVED)


def test_every_convex_function_and_every_disguise_is_generated():
    models = [RandomModel(seed) for seed in range(1500)]
    called = {name for model in models for name in re.findall(r"(\w+)\(", model.text)}
    assert {name for name, own in FUNCTIONS.items() if own.kind != "nonconvex"} <= called
    assert set(DISGUISES) == {kind for model in models for kind in model.disguise.met}

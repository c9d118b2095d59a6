"""Every loss with every penalty, against CVXPY."""

import pytest
from generated import DESIGNS, LOSSES, PENALTIES, SEPARABLE, generate
from oracle import optimum

import proxdsl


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

"""A text that is solved again and again skips planning, and must never differ for that."""

import numpy as np
import pytest
from generated import LOSSES, PENALTIES, generate

import proxdsl
from proxdsl.emit import replay
from proxdsl.emit.statements import fields_of, is_ours
from proxdsl.model import bind, outline_of
from proxdsl.split import split


def assert_same(left, right):
    if hasattr(left, "toarray"):
        left, right = left.toarray(), right.toarray()
    if isinstance(left, list | tuple):
        for pair in zip(left, right, strict=True):
            assert_same(*pair)
    elif is_ours(left):
        assert type(left) is type(right)
        assert_same([*fields_of(left).values()], [*fields_of(right).values()])
    else:
        np.testing.assert_array_equal(left, right)


def variations(data, random):
    """The same shapes, with zeros, signs and ties in other places."""
    for name, value in data.items():
        if isinstance(value, np.ndarray):
            yield {**data, name: random.permutation(value)}
            yield {**data, name: value * (random.uniform(size=value.shape) < 0.7)}
            yield {**data, name: np.ones_like(value)}
        yield from ({**data, name: factor * value} for factor in (0, -1, 3))


TEXTS = [
    *(generate(loss, "l1", 0).text for loss in LOSSES),
    *(generate("squares", penalty, 0).text for penalty in PENALTIES),
    "sumsq(X@w - y) + lam*group_norm(v*w, g)",
    "sumsq(X@w - y) + group_norm(w, g, orthonormalize=X)",
    "sumsq(X@w - y) + lam*norm1(v*(w - lams)) s.t. sum(w) == 1, w >= -v",
    "sumsq(X@w - y) + lam*norm2(v*w) + lam*sumsq(v*w - lams)",
    "sumsq(X@w - y) + lam*tv(w) + norm1(v*w)",
    "sumsq(X@w - y) s.t. norm1(v*w) <= lam, v*w >= 0",
    "sumsq(X@w - y) s.t. norm2(w - v) <= lam, w <= lams",
    "sumsq(X@w - y) + norm1(w[g]) + lam*norm2(w[:4])",
    "quad_form(w, X'@X) - v@w + lam*norm_inf(w) + lam",
    "sumsq(X@w - y) + mcp(w, lams, 3) s.t. w <= v",
]


@pytest.mark.parametrize("text", TEXTS)
def test_a_replayed_plan_is_the_plan_for_the_new_data(text):
    outline, random, replays = outline_of(text), np.random.default_rng(0), 0
    given = generate("squares", "l1", 0, "plain", (30, 12)).data
    data = outline.gather(given | {"v": np.full(12, 0.5)} if "tv" in text else given, {})
    with np.errstate(all="ignore"):
        build, _ = replay.record(outline, data)
        for other in variations(data, random):
            try:
                task = build(other)
            except ValueError:
                continue
            assert_same(task, split(bind(outline, other)).task)
            replays += 1
    assert replays >= 5


@pytest.mark.parametrize("text", [text for text in TEXTS if "lam*" in text or "w) <= lam" in text])
def test_a_family_s_tasks_are_the_plans_for_its_values(text):
    outline, given = outline_of(text), generate("squares", "l1", 0, "plain", (30, 12)).data
    data = outline.gather(given | {"v": np.full(12, 0.5)} if "tv" in text else given, {})
    family = replay.Family(outline, data, "lam")
    with np.errstate(all="ignore"):
        for value in (2.0, 0.5, 0.0, 3.0):
            assert_same(family.task(value), split(bind(outline, family.data_at(value))).task)


def test_a_repeated_text_follows_its_data_and_still_refuses_bad_ones():
    text, y = "0.5*sumsq(w - y) + repeated*norm1(w)", np.array([3.0, -1.0])
    for weight in (0.1, 0.2, 0.3, 0.4, 0.0, 2.0):
        result = proxdsl.solve(text, y=y, repeated=weight)
        np.testing.assert_allclose(result["w"], y - np.clip(y, -weight, weight))
    with pytest.raises(proxdsl.ModelError, match="not convex"):
        proxdsl.solve(text, y=y, repeated=-1.0)
    with pytest.raises(proxdsl.ModelError, match="`y` holds NaN"):
        proxdsl.solve(text, y=np.array([np.nan, 1.0]), repeated=1.0)

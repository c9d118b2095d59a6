"""A penalised regression in the terms that the peers and the judge share."""

from typing import Any

HUBER = 1.35  # where the Huber loss turns linear
GAMMA = {"mcp": 3.0, "scad": 3.7}  # the concave penalties, at their authors' usual settings

# The models that have traits. All but the first are written for CVXPY too.
REGRESSIONS = (
    *("regression", "lasso", "group lasso"),
    *("logistic", "group logistic", "poisson", "multinomial"),
)

PLAIN = {
    "loss": "squared",  # or logistic, poisson, huber, hinge (squared), multinomial
    "penalty": "l1",  # or group, sparse group, rows, mcp, scad
    "block": 1,  # columns in a group
    "l2": 0.0,  # the weight of sumsq(w)/2, as a multiple of λ
    "positive": False,
    "intercept": False,
    "averaged": False,  # whether the loss is a mean over the rows, not a sum
    "path": False,  # whether every λ in `values` is wanted, not `lam` alone
    # A case that has these supplies them as arrays.
    "s": 1.0,  # the rows' weights
    "v": 1.0,  # the columns' weights in the penalty
    "offset": 0.0,
}


def traits(**differences: Any) -> dict[str, Any]:
    """The hints for a model that differs in these ways from the plain lasso."""
    return PLAIN | differences

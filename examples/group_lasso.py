"""A group lasso that keeps or drops each feature's whole cubic polynomial."""

import numpy as np
from sklearn.datasets import load_diabetes

import proxdsl

diabetes = load_diabetes()
X = np.column_stack([feature**k for feature in diabetes.data.T for k in (1, 2, 3)])
X -= X.mean(axis=0)
groups = np.repeat(diabetes.feature_names, 3)

# `orthonormalize=X` measures a group by its share of the fit, so the powers' units don't matter.
result = proxdsl.solve(
    "0.5*sumsq(X@w + b - y) + lam*group_norm(w, groups, orthonormalize=X) over w, b",
    X=X,
    y=diabetes.target,
    groups=groups,
    lam=80,
)
print(result, end="\n\n")

for name in diabetes.feature_names:
    members = groups == name
    effect = np.std(X[:, members] @ result["w"][members])
    print(f"{name:>4}: {f'moves the prediction by {effect:.1f}' if effect else 'dropped'}")

"""The lasso on the diabetes data of Efron, Hastie, Johnstone and Tibshirani."""

from sklearn.datasets import load_diabetes

import proxdsl

diabetes = load_diabetes()
problem = proxdsl.Problem(
    "0.5*sumsq(X@w + b - y) + lam*norm1(w) over w, b", X=diabetes.data, y=diabetes.target, lam=100
)
print(problem.explain(), end="\n\n")

result = problem.solve()
print(result, end="\n\n")

# A smaller weight lets more features in. Each solve starts from the one before.
for lam in (500, 200, 50, 10):
    result = problem.solve(lam=lam, start=result)
    chosen = [name for name, w in zip(diabetes.feature_names, result["w"], strict=True) if w]
    print(f"lam = {lam:3}: {', '.join(chosen)}")

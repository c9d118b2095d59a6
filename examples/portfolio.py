"""Rebalance a portfolio every month, with sector caps and a price on each trade.

`python portfolio.py picture.png` also draws the result.
"""

import sys

import numpy as np

import proxdsl

random = np.random.default_rng(1)
assets, months, fee = 20, 48, 0.004
sectors = 1.0 * (np.arange(assets) % 4 == np.arange(4)[:, None])
exposures = 0.03 * np.vstack([random.uniform(0.6, 1.4, assets), sectors]).T
S = exposures @ exposures.T + np.diag(random.uniform(0.02, 0.05, assets) ** 2)

# Expected returns drift slowly, and the forecasts of them are noisy.
expected = 0.008 + np.cumsum(random.normal(scale=0.0008, size=(months, assets)), axis=0)
forecasts = expected + random.normal(scale=0.003, size=expected.shape)

equal = np.full(assets, 1 / assets)
problem = proxdsl.Problem(
    """maximize mu@w - 4*quad_form(w, S) - cost*norm1(w - held)
       s.t. sum(w) == 1, 0 <= w <= 0.15, sectors@w <= 0.35""",
    mu=forecasts[0],
    S=S,
    cost=fee,
    held=equal,
    sectors=sectors,
)

histories = {}
for name, cost in {"fees ignored": 0.0, "fees priced in": fee}.items():
    weights, result = [equal], None
    for mu in forecasts:  # each month starts from the last one's answer
        result = problem.solve(mu=mu, cost=cost, held=weights[-1], start=result)
        weights.append(result["w"])
    traded = np.abs(np.diff(weights, axis=0)).sum(axis=1)
    net = np.sum(expected * weights[1:], axis=1) - fee * traded
    summary = f"{traded.mean():.0%} traded a month, {12 * net.mean():.1%} a year after fees"
    print(f"{name}: {summary}")
    histories[f"{name}\n{summary}"] = np.transpose(weights)

if sys.argv[-1].endswith((".png", ".svg", ".pdf")):
    import matplotlib.pyplot as plt

    figure, row = plt.subplots(1, 2, figsize=(8, 3), layout="constrained", sharey=True)
    for axes, (title, history) in zip(row, histories.items(), strict=True):
        axes.stackplot(range(months + 1), history, colors=plt.get_cmap("tab20").colors)
        axes.set(xlabel="month", xlim=(0, months), ylim=(0, 1))
        axes.set_title(title, fontsize=10)
    row[0].set_ylabel("weight of each asset")
    figure.savefig(sys.argv[-1], dpi=90)

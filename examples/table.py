"""A cross-validated group lasso on a table with categorical columns, in five lines.

Give a file name, such as table.png, to draw the curve and the path.
"""

import sys

import numpy as np
import pandas as pd

import proxdsl


def flats(count: int) -> pd.DataFrame:
    """Made-up rents, which depend on the area, the district and the lift, and on nothing else."""
    random = np.random.default_rng(0)
    premiums = {"centre": 210, "harbour": 90, "north": -120, "south": -40}
    table = pd.DataFrame(
        {
            "area": random.uniform(30, 120, count).round(),
            "floor": random.integers(0, 8, count),
            "lift": random.random(count) < 0.5,
            "district": random.choice(list(premiums), count),
            "heating": random.choice(["gas", "oil", "heat pump"], count),
            "facing": random.choice(["north", "east", "south", "west"], count),
            "agent": random.choice(list("ABCDEFGH"), count),
        }
    )
    rent = 200 + 9 * table["area"] + 120 * table["lift"] + table["district"].map(premiums)
    return table.assign(rent=rent + random.normal(0, 120, count))


every_flat = flats(153)
table, new_flats = every_flat[:150], every_flat[150:]

data = proxdsl.design(table, target="rent")
text = "mean((X@w + b - y)^2)/2 + lam*group_norm(std(X, axis=0)*w, groups) over w, b"
cv = proxdsl.cross_validate(text, data, vary="lam", rows=["X", "y"])
print(cv)
print(data.encode(new_flats) @ cv.result["w"] + cv.result["b"])

if sys.argv[-1].endswith((".png", ".svg", ".pdf")):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(1, 2, figsize=(11, 3.8), layout="constrained")
    cv.plot(ax=axes[0])
    proxdsl.path(text, data, vary="lam").plot(ax=axes[1])
    figure.savefig(sys.argv[-1], dpi=80)

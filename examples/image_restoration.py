"""Undo blur and noise, and fill in lost pixels, with the total variation as the prior.

`python image_restoration.py picture.png` also draws the result.
"""

import sys

import numpy as np
from scipy import signal

import proxdsl

# A still life: a disc, a frame and bars that get finer, on a gentle slope of grey.
random = np.random.default_rng(0)
down, across = np.mgrid[:128, :128]
truth = 0.15 + 0.2 * down / 128
truth[np.hypot(down - 38, across - 36) < 24] = 0.9
truth[14:62, 74:116] = 0.65
truth[26:50, 85:105] = 0.0
truth[
    (down > 78) & (down < 116) & (np.sin((across + 25) ** 2 / 370) > 0) & (abs(across - 64) < 54)
] = 1

bell = signal.windows.gaussian(9, std=2)
k = np.outer(bell, bell) / bell.sum() ** 2
blurred = signal.convolve(truth, k, mode="same") + random.normal(scale=0.02, size=truth.shape)
deblurred = proxdsl.solve(
    '0.5*sumsq(convolve(k, U, mode="same") - B) + lam*tv(U) s.t. 0 <= U <= 1',
    k=k,
    B=blurred,
    lam=0.003,
)

seen = random.uniform(size=truth.shape) < 0.4
holed = seen * (truth + random.normal(scale=0.02, size=truth.shape))
filled = proxdsl.solve("0.5*sumsq(seen*(U - B)) + lam*tv(U)", seen=seen, B=holed, lam=0.02)

pictures = {
    "blurred": blurred,
    "deblurred": deblurred["U"],
    "60% lost": holed,
    "filled in": filled["U"],
}
quality = {name: -10 * np.log10(np.mean((own - truth) ** 2)) for name, own in pictures.items()}
print(", ".join(f"{name}: {decibels:.1f} dB" for name, decibels in quality.items()))

if sys.argv[-1].endswith((".png", ".svg", ".pdf")):
    import matplotlib.pyplot as plt

    figure, row = plt.subplots(1, 4, figsize=(8, 2.3), layout="constrained")
    for axes, (name, picture) in zip(row, pictures.items(), strict=True):
        axes.imshow(picture, cmap="gray", vmin=0, vmax=1)
        axes.set_title(f"{name}: {quality[name]:.1f} dB", fontsize=10)
        axes.set_axis_off()
    figure.savefig(sys.argv[-1], dpi=90)

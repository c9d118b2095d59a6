"""Total-variation denoising and deblurring of scikit-image's 512 × 512 pictures.

Each case's accuracy is the tightest power of ten that its peer reaches within the time cap.
"""

from importlib.util import find_spec

import numpy as np
from scipy import signal

from benchmarks.case import Case, Instance, MissingData, Source

DENOISE = "0.5*sumsq(U - B) + lam*tv(U)"
# scikit-image's total variation has the last row and column too.
EDGES = " + lam*norm1(diff(U[-1, :])) + lam*norm1(diff(U[:, -1]))"
DEBLUR = '0.5*sumsq(convolve(k, U, mode="same") - B) + lam*tv(U) s.t. 0 <= U <= 1'


def case(model: str, text: str, picture: str, noise: float, lam: float, accuracy: float) -> Case:
    def make(source: Source) -> Instance:
        if not find_spec("skimage"):
            raise MissingData("scikit-image's pictures")
        from skimage import data as pictures

        B, data = getattr(pictures, picture)() / 255, {"lam": source.vary(lam, 0.1)}
        if model == "deblur":
            bell = signal.windows.gaussian(9, std=1.5)
            data["k"] = np.outer(bell, bell) / bell.sum() ** 2
            B = signal.convolve(B, data["k"], mode="same")
        data["B"] = B + noise * source.rng.standard_normal(B.shape)
        return Instance(model, text, data, options={"tol": accuracy}, accuracy=accuracy)

    return Case(f"{model.replace(' ', '-')}-{picture}", make)


CASES = [
    case("denoise", DENOISE, "camera", noise=0.1, lam=0.1, accuracy=1e-6),
    case("denoise to edges", DENOISE + EDGES, "brick", noise=0.1, lam=0.08, accuracy=1e-5),
    case("deblur", DEBLUR, "camera", noise=0.02, lam=0.005, accuracy=1e-4),
]

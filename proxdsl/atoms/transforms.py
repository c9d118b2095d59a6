"""Convolution and the cosine transform. Neither is ever made into a matrix."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Shape, dense
from proxdsl.atoms.registry import function, same_shape
from proxdsl.errors import ModelError
from proxdsl.expression import Expression, require_finite
from proxdsl.operators import Convolution, Cosine
from proxdsl.operators.convolution import convolution_growth
from proxdsl.tape import derive

CONVOLUTION_MODES = ("full", "same", "valid", "wrap")


def taps_for(kernel: Expression, axes: int) -> Shape:
    """The kernel's shape beside an x with this many axes, where a column acts as a vector."""
    taps = kernel.squeezed().shape if axes == 1 else kernel.shape
    if kernel.size > 1 and len(taps) != axes:
        raise ModelError(
            f"a kernel of shape {kernel.shape} can't be convolved with a "
            f"{'vector' if axes == 1 else 'matrix'}",
            mend="Both need as many axes. `k[None, :]` runs along rows, `k[:, None]` down columns.",
        )
    return taps if kernel.size > 1 else (1,) * axes


def shape_before_convolve(result: Shape | None, arguments: dict[str, Any]) -> Shape | None:
    known = arguments.get("kernel", arguments.get("x"))
    if not result or known is None or min(result) < 1:
        return None
    mode, taps = arguments.get("mode", "full"), taps_for(known, len(result))
    shape = tuple(size - convolution_growth(k, mode) for size, k in zip(result, taps, strict=True))
    if min(shape) < 1:
        raise ModelError(f"a kernel of shape {taps} can't give a result of shape {result}")
    return shape


@function("convolve", "conv", kind="affine", shape=shape_before_convolve)
def convolve(kernel: Expression, x: Expression, mode: str = "full") -> Expression:
    """SciPy's `convolve(x, kernel)`, in one or two dimensions, for a constant kernel.

    `mode="same"` keeps the middle part, of x's shape, and `"valid"` the part that needs no
    padding. `"wrap"` is circular, with the kernel centred as for `"same"`.
    """
    if mode not in CONVOLUTION_MODES:
        raise ModelError(f"`mode` must be one of {', '.join(map(repr, CONVOLUTION_MODES))}")
    if kernel.parts and not x.parts and mode == "full":
        kernel, x = x, kernel
    if kernel.parts:
        raise ModelError("the kernel must be a constant", mend="Write `convolve(kernel, x)`.")
    x = x.reshaped((x.size,)) if len(kernel.shape) < 2 and len(x.squeezed().shape) < 2 else x
    x = x if x.shape else x.reshaped((1,))
    taps = taps_for(kernel, len(x.shape))
    if mode in ("valid", "wrap") and np.greater(taps, x.shape).any():
        raise ModelError(f'for `mode="{mode}"`, the kernel {taps} may not exceed x {x.shape}')
    entries = derive(np.reshape, require_finite(derive(dense, kernel.offset)), taps)
    operator = Convolution(entries, x.shape, mode)
    return x.mapped(operator, operator.result_shape)


@function("dct", kind="affine", shape=same_shape)
def dct(x: Expression) -> Expression:
    """The orthonormal discrete cosine transform of type II, over all axes."""
    return x.mapped(Cosine(x.shape), x.shape) if x.shape else x


@function("idct", kind="affine", shape=same_shape)
def idct(x: Expression) -> Expression:
    """The inverse of `dct`. With the coefficients as the variable, their zeros are exact."""
    return x.mapped(Cosine(x.shape, backwards=True), x.shape) if x.shape else x

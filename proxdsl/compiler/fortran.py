"""Calls SciPy's BLAS and LAPACK in the same way from the interpreter and from compiled code.

A routine is given by its address, so that cached code holds nothing of one process.
"""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np


def address_of(routine: str) -> int:
    """From the table that SciPy offers to Cython, in which integers have 32 bits."""
    from scipy.linalg import cython_blas, cython_lapack

    capsule = (cython_blas.__pyx_capi__ | cython_lapack.__pyx_capi__)[routine]
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    signature = name_of(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    if b" int *" not in signature:
        raise RuntimeError(f"this build of SciPy has an unknown `{routine}`: {signature.decode()}")
    return pointer_in(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, signature)


def fortran(address: int, *arguments: Any) -> None:
    """Passes each argument by reference: an array's start, a `np.uint8` as a letter, an integer,
    or a float in the precision of the first array.
    """
    precision = next(own.dtype for own in arguments if isinstance(own, np.ndarray))
    held = [
        np.asarray(own, precision if isinstance(own, float) else np.int32)
        if not isinstance(own, np.ndarray | np.uint8)
        else np.asarray(own)
        for own in arguments
    ]
    routine = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(held))(int(address))
    routine(*(own.ctypes.data for own in held))

"""Runs plain Python loops through numba, compiled once and cached on disk.

This is the only importer of numba, and a process whose work is small never imports it: the
same source then runs in the interpreter. A `kernel` decides which, `marks` say how a function is
compiled, `building` compiles or loads it under its `fingerprint`, and `waiting` keeps the caller
free to stop meanwhile. `fortran` lets either reach BLAS and LAPACK.
"""

from proxdsl.compiler.fortran import address_of, fortran
from proxdsl.compiler.kernel import COMPILABLE, Kernel, compilable
from proxdsl.compiler.marks import allocating, borrowing, compiled_as, inlined, steering
from proxdsl.compiler.waiting import StillCompiling, hurried, waiting_until

__all__ = [
    "COMPILABLE",
    "Kernel",
    "StillCompiling",
    "address_of",
    "allocating",
    "borrowing",
    "compilable",
    "compiled_as",
    "fortran",
    "hurried",
    "inlined",
    "steering",
    "waiting_until",
]

"""Matrices that stay where they are: in Dask's chunks, on a GPU, or in a file too large to load.

The solvers reach one only through passes over its rows. Vectors with an entry for each row, and all
that is smaller, are NumPy arrays in this process.
"""

from proxdsl.far.arrival import Home, localised
from proxdsl.far.host import NUMPY
from proxdsl.far.matrix import FarMatrix

__all__ = ["NUMPY", "FarMatrix", "Home", "localised"]

"""Each model as a CVXPY user would write it. Building and compiling it are on the clock."""

from benchmarks.peers.by_cvxpy import composed, families
from benchmarks.peers.by_cvxpy.writing import PEERS

__all__ = ["PEERS", "composed", "families"]

"""Ways of writing one model that must not change its answer. CVXPY gets none of them."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

DRAWN = ("rescaled", "permuted", "repeated", "respelled", "sparse", "shifted", "fenced")
DISGUISES = (*DRAWN, "raised")  # only twins wear the last two
STORES = (sparse.csr_array, sparse.csc_array, sparse.coo_matrix, aslinearoperator)
FENCES = ("-{M} <= {z} <= {M}", "{z} <= {M}", "sum({z}) <= {M}", "norm1({z}) <= {M}")


class Disguise:
    """Each kind has random numbers of its own, so leaving one out changes no other."""

    def __init__(self, seed, kinds):
        self.kinds, self.met = frozenset(kinds), set()  # those that the model gives a place to
        self.streams = {
            kind: np.random.default_rng([seed, 1, DISGUISES.index(kind)]) for kind in kinds
        }

    def stream(self, kind):
        """None if the kind is not worn."""
        self.met.add(kind)
        return self.streams.get(kind)

    def unit(self, size=None):
        """From 1e-8 to 1e8. With a size, the entries' own units may differ by a million."""
        if not (random := self.stream("rescaled")):
            return 1.0
        is_uneven = size and random.random() < 0.5
        return 10 ** (random.uniform(-8, 8) + (random.uniform(-3, 3, size) if is_uneven else 0))

    def order(self, size):
        random = self.stream("permuted")
        return random.permutation(size) if random else np.arange(size)

    def rows(self, weights):
        """The rows to write and their weights: a row of weight k may be k rows of weight 1."""
        rows = self.order(len(weights))
        if weights.max() == 1 or not self.stream("repeated"):
            return rows, weights[rows]
        return rows.repeat(weights[rows]), np.ones(weights.sum())

    def spelling(self, choices):
        random, listed = self.stream("respelled"), choices.split("; ")
        return listed[random.integers(len(listed)) if random else 0]

    def stored(self, matrix):
        random = self.stream("sparse")
        return STORES[random.integers(len(STORES))](matrix) if random else matrix

    def origins(self, size):
        """Whole numbers up to a million, to add to columns that have an intercept beside them."""
        if not (random := self.stream("shifted")):
            return np.zeros(size)
        return np.round(10 ** random.uniform(2, 6, size)) * (random.random(size) < 0.5)

    def level(self):
        """A whole number up to a million, to add to a response that has an intercept."""
        random = self.stream("raised")
        return np.round(10 ** random.uniform(2, 6)) if random else 0.0

    def fence(self):
        """A bound so far away that it never holds an optimum back, or None."""
        random = self.stream("fenced")
        return random and (FENCES[random.integers(len(FENCES))], 10 ** random.uniform(9, 20))

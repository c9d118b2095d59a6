"""The inner loops of the working-set method: plain Python that `compiler` can compile."""

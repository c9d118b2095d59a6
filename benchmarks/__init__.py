"""proxdsl beside its fastest peers. Run `python -m benchmarks --help`.

The peers' process imports this package too, so only `ours` may import proxdsl.
"""

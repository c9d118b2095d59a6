"""Makes two cases, small and large, from a function that generates a model's data."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.case import Case, Instance, Source

BLOCK = 5  # the group size, and so a factor of every size

Values = dict[str, Any]
Maker = Callable[..., Values]


def small_and_large(
    cases: list[Case], model: str, text: str, small: tuple, large: tuple, **fields: Any
) -> Callable[[Maker], Maker]:
    """Decorates a function that makes data from sizes. Its "hints" go to the peers only."""

    def build(maker: Maker, sizes: tuple[int, ...], layout: str, source: Source) -> Instance:
        data = maker(source.rng, *(source.size(size, BLOCK) for size in sizes))
        hints = data.pop("hints", {})
        for name, value in data.items():
            if isinstance(value, np.ndarray) and value.ndim == 2:
                data[name] = np.asarray(value, order=layout)
        return Instance(model, text, data, hints, **fields)

    def register(maker: Maker) -> Maker:
        layouts = "CF" if len(cases) % 4 else "FC"
        for label, sizes, layout in zip(("small", "large"), (small, large), layouts, strict=True):
            name = f"{model.replace(' ', '-')}-{label}"
            cases.append(Case(name, partial(build, maker, sizes, layout)))
        return maker

    return register

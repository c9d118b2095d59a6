"""scikit-learn estimators whose model is a line of text.

`prediction` reads from the text what a fit predicts, and `weighting` gives it sample weights.
"""

from proxdsl.extras import import_extra

import_extra("sklearn.base", "sklearn", "proxdsl.sklearn")

from proxdsl.sklearn.estimators import ProxClassifier, ProxRegressor  # noqa: E402

__all__ = ["ProxClassifier", "ProxRegressor"]

"""Whether a classifier can tell two sets of stamps apart (Lopez-Paz and Oquab 2017)."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

from lenstune.metrics.classification import macro_auc
from lenstune.metrics.intervals import Estimate, bootstrap

__all__ = ["tell_apart"]

_FOLDS = 3


def tell_apart(target: np.ndarray, twin: np.ndarray) -> Estimate:
    """The AUC on stamps that the classifier did not learn from, given features of each.

    A linear rule finds a small offset in many features, and trees an odd minority. The better
    of the two counts, which errs towards distrust.
    """
    features = scale(np.concatenate([twin, target]).astype(float))
    labels = np.repeat([0, 1], [len(twin), len(target)])
    rules = (
        LogisticRegression(C=0.1, solver="newton-cholesky"),
        HistGradientBoostingClassifier(max_iter=60, max_depth=4, max_bins=63, random_state=0),
    )
    guesses = [
        cross_val_predict(rule, features, labels, cv=_FOLDS, method="predict_proba")
        for rule in rules
    ]
    return bootstrap(macro_auc, labels, max(guesses, key=lambda each: macro_auc(labels, each)))

"""The script that a small comparison replaces: two classifiers on ten splits of a file of features."""

import sys

import numpy as np
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import StratifiedShuffleSplit, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

arrays = np.load(sys.argv[1])
X, y = normalize(arrays["X"].astype(np.float32)), arrays["y"]
splits = StratifiedShuffleSplit(10, test_size=0.2, random_state=0)
for model in (RidgeClassifier(), KNeighborsClassifier()):
    print(model, cross_validate(model, X, y, cv=splits)["test_score"].mean())

"""A plugin whose prediction comes from a helper module, imported late."""

import numpy as np

import benchkit


class Constant:
    name, scenarios = "constant", ("incremental",)

    def fit(self, train, memory, seed):
        return self

    def predict(self, X):
        import helper

        return np.full(len(X), helper.label())


@benchkit.hookimpl
def benchkit_methods():
    return [Constant]

"""The entry point: announces the methods and the experiments."""

from collections.abc import Sequence

import benchkit
from benchkit_incremental import methods
from benchkit_incremental.experiments import EXPERIMENTS


@benchkit.hookimpl
def benchkit_methods() -> Sequence[type[benchkit.Method]]:
    return [
        methods.Multiple,
        methods.MultiKT,
        methods.MKTL,
        methods.PMTSVM,
        methods.TrAdaBoost,
        methods.Source,
        methods.SourcePlusOne,
        methods.SourcePlusOneHinge,
        methods.NoTransfer,
        methods.Batch,
        methods.NCM,
        methods.LDA,
        methods.RanPAC,
        methods.BalancedRidge,
    ]


@benchkit.hookimpl
def benchkit_experiments() -> Sequence[benchkit.Experiment]:
    return EXPERIMENTS

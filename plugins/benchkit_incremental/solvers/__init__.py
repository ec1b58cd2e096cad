"""The maths under the estimators, on plain arrays: kernels, solvers and cross-validation."""

from functools import partial

from benchkit._utils.numeric import compile_loop

# Sums may be reordered, so that they vectorise. Infinities keep their meaning.
compiled = partial(compile_loop, fastmath={"reassoc", "contract"})

"""The maths under the estimators: losses, penalties, and the batch and online solvers."""

from functools import partial

from benchkit._utils.numeric import compile_loop

# Sums may be reordered, so that they vectorise. Infinities and NaN keep their meaning.
compiled = partial(compile_loop, fastmath={"reassoc", "contract", "nsz"})

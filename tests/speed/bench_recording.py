"""What recording the blocks and the predictions adds to the default comparison, in CPU time."""

import tempfile
import time
from contextlib import ExitStack, chdir
from unittest import mock

import benchkit
from benchkit.running import record, scoring

# All the work that Wilcoxon's test alone would not need.
PARTS = [
    (scoring.Scorer, "_score_without"),
    (scoring, "_encode"),
    (record.Coverage, "add"),
    (record, "encode_predictions"),
    (record, "make_measurements"),
]
spent = 0.0


def clock(function):
    def call(*arguments, **options):
        global spent
        start = time.process_time()
        try:
            return function(*arguments, **options)
        finally:
            spent += time.process_time() - start

    return call


with tempfile.TemporaryDirectory() as folder, chdir(folder), ExitStack() as patches:
    for owner, name in PARTS:
        patches.enter_context(mock.patch.object(owner, name, clock(getattr(owner, name))))
    benchkit.compare("multiple,multikt", jobs=0)
print(f"recording: {spent:.2f} s, or {spent / (time.process_time() - spent):.1%} of the rest")

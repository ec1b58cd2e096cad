"""Reading a user's file: ten times the rows should cost about ten times the time and memory.

Each read runs in a fresh process, so that its peak memory is its own. Times are CPU times.
Name formats as arguments to measure only those.
"""

import gzip
import multiprocessing
import resource
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

FEATURES = 256
ROWS = (20_000, 200_000)
SHEET_ROWS = (1_000, 10_000)  # 200,000 rows are past the limit for a sheet
TARGET = 13
FORMATS = ("csv", "csv.gz", "parquet", "npz", "v5.mat", "v73.mat", "svm", "xlsx")


def write(path, kind, rows):
    import h5py
    import pandas as pd
    import pyarrow.csv
    import scipy.io
    from sklearn.datasets import dump_svmlight_file

    random = np.random.default_rng(0)
    X, y = random.normal(size=(rows, FEATURES)).round(6), random.integers(0, 10, rows)
    frame = pd.DataFrame(X).add_prefix("f").assign(label=y)
    if kind.startswith("csv"):
        with gzip.open(path, "wb", compresslevel=1) if kind == "csv.gz" else path.open("wb") as file:
            pyarrow.csv.write_csv(pyarrow.Table.from_pandas(frame), file)
    elif kind == "parquet":
        frame.to_parquet(path)
    elif kind == "xlsx":
        frame.to_excel(path, index=False)
    elif kind == "npz":
        np.savez(path, X=X, y=y)
    elif kind == "v5.mat":
        scipy.io.savemat(path, {"X": X, "y": y})
    elif kind == "v73.mat":
        with h5py.File(path, "w", userblock_size=512) as file:
            for name, values in (("X", X.T), ("y", y[None])):
                file.create_dataset(name, data=values).attrs["MATLAB_class"] = np.bytes_("double")
    else:
        dump_svmlight_file(X[:1000], y[:1000], str(block := path.with_name("block")), zero_based=False)
        with path.open("wb") as file:  # that writer is slow, so its block is repeated
            for _ in range(rows // 1000):
                with block.open("rb") as part:
                    shutil.copyfileobj(part, file)


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def read(path, small):
    from benchkit_datasets import File

    File(small).load()  # so that imports are not measured
    before, start = peak_bytes(), time.process_time()
    data = File(path).load()
    return time.process_time() - start, peak_bytes() - before, data.X.nbytes


def in_a_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main(formats=FORMATS):
    for kind in formats:
        few, many = SHEET_ROWS if kind == "xlsx" else ROWS
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{place}.{kind}") for place in range(3)]
            for path, rows in zip(paths, (100 if kind == "xlsx" else 1000, few, many), strict=True):
                in_a_process(write, path, kind, rows)
            (short, low, _), (long, high, size) = (in_a_process(read, path, paths[0]) for path in paths[1:])
        print(
            f"read {kind}, {many:,} x {FEATURES}, against {few:,} rows: {long:.2f} s and {short:.2f} s, "
            f"ratio {long / short:.1f} (target: at most {TARGET}); "
            f"peak memory {high / 1e6:,.0f} MB and {low / 1e6:,.0f} MB, {high / size:.1f} times the matrix",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:] or FORMATS)

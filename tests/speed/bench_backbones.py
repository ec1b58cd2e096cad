"""Extraction against transformers' own forward pass on ready tensors; its memory; and a second run.

Times are CPU times on one thread, so decoding counts in full, although it runs on other cores.
Both default models are downloaded. The images and texts are made up.
"""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

from benchkit import Data
from benchkit_datasets import Pictures
from benchkit_datasets.backbones import extraction, resolve, survey
from benchkit_datasets.texts.items import survey_texts

ROUNDS = 3
WORDS = "my card has not come and I would like to know why the fee for this transfer was taken twice"
BEFORE_FITTING = """
import sys
from benchkit import cli
from benchkit.running.runner import Runner
Runner.run = lambda *arguments: sys.exit("torch" in sys.modules)
cli.main()
"""


def write_images(folder, classes, each):
    random = np.random.default_rng(classes)
    for label in range(classes):
        (folder / str(label)).mkdir(parents=True)
        for number in range(each):
            blots = Image.fromarray(random.integers(0, 256, (12, 16, 3), dtype=np.uint8))
            blots.resize((192, 144)).save(folder / str(label) / f"{number}.jpg", quality=75)
    return folder


def measure(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def compare_rates(title, count, loaded, batches, extract):
    """In turns, and the best of each, so that a busy moment falls on neither."""
    import torch
    from transformers import AutoModel

    model = AutoModel.from_pretrained(loaded._fetch(weights=True)).eval()

    def run_bare():
        with torch.inference_mode():
            for batch in batches:
                model(**batch.to(model.device)).last_hidden_state[:, 0].cpu()

    bare, whole = [], []
    with mock.patch.object(extraction, "load_encoder", lambda backbone: loaded):
        for _ in range(ROUNDS):
            Pictures.feature_cache.clear()
            bare.append(measure(run_bare))
            whole.append(measure(extract))
    print(
        f"{title}: {count / min(whole):.1f} a second, against {count / min(bare):.1f} for its forward pass, "
        f"ratio {min(bare) / min(whole):.2f} (target: at least 1.7)",
        flush=True,
    )


def bench_rates(scratch):
    import torch

    torch.set_num_threads(1)
    folder = write_images(scratch / "rates", 2, 16)
    loaded = extraction.load_encoder(*resolve.resolve_backbones("picture", (), (), None).values())
    images = [Image.open(path) for path in folder.rglob("*.jpg")]
    batches = [
        loaded._images.processor(images[start : start + 4], return_tensors="pt")
        for start in range(0, len(images), 4)
    ]
    compare_rates("small JPEGs", len(images), loaded, batches, Pictures(folder).load)

    random, words = np.random.default_rng(0), WORDS.split()
    texts = [" ".join(random.choice(words, random.integers(6, 24))) for _ in range(640)]
    found = resolve.resolve_backbones("text", (), (), None)
    loaded = extraction.load_encoder(*found.values())
    ordered = sorted(texts, key=lambda text: len(loaded._texts.tokenizer.encode(text)))
    batches = [
        loaded._texts.tokenizer(ordered[start : start + 32], padding=True, return_tensors="pt")
        for start in range(0, len(texts), 32)
    ]
    rows = Data(np.empty((len(texts), 0)), np.arange(len(texts)) % 2)
    list_texts = partial(survey_texts, texts, str, rows, found, "keep")
    compare_rates("short texts", len(texts), loaded, batches, lambda: survey.join_features(list_texts()))


def save_quick_model(folder):
    """With the default's input and 384 features, but nearly no work in between."""
    from transformers import BitImageProcessorPil, ResNetConfig, ResNetModel

    config = ResNetConfig(embedding_size=4, hidden_sizes=[4, 4, 4, 384], depths=[1, 1, 1, 1])
    ResNetModel(config).save_pretrained(folder)
    BitImageProcessorPil(size={"shortest_edge": 256}).save_pretrained(folder)


def measure_peaks(folders, model):
    """After each folder in turn."""
    unit, peaks = 1 if sys.platform == "darwin" else 1024, []
    for folder in folders:
        size = Pictures(folder, backbone=model).load().X.nbytes
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit)
    return *peaks, size


def in_a_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def bench_many(scratch):
    in_a_process(save_quick_model, model := scratch / "model")
    folders = write_images(scratch / "few", 8, 40), write_images(scratch / "many", 83, 40)
    low, high, size = in_a_process(measure_peaks, folders, model)
    print(
        f"peak memory: {high / 1e6:,.0f} MB for 3,320 images, against {low / 1e6:,.0f} MB for 320; "
        f"their features are {size / 1e6:.0f} MB, and the model's inputs {3320 * 12 * 224**2 / 1e6:,.0f} MB"
    )
    words = ["compare", "--methods", "multiple,lda", "--dataset", f"many[backbone={model}]", "--no-track"]
    before = os.times()
    subprocess.run(
        [sys.executable, "-c", BEFORE_FITTING, *words], cwd=scratch, check=True, capture_output=True
    )
    seconds = sum(os.times()[2:4]) - sum(before[2:4])
    print(f"a second run on 3,320 images: {seconds:.2f} s up to the first fit (torch is not imported)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.environ |= {"BENCHKIT_FEATURES": temporary, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        in_a_process(bench_rates, Path(temporary))
        print("With MKL held to AVX2, as it holds itself on AMD's CPUs:", flush=True)
        with mock.patch.dict(os.environ, MKL_ENABLE_INSTRUCTIONS="AVX2"):
            in_a_process(bench_rates, Path(temporary, "again"))
        bench_many(Path(temporary))

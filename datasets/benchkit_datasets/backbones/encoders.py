"""Encoders of images and texts. Only this file imports torch, and only for items that the cache lacks.

A model is loaded from a folder: only safetensors, none of its own code, and no random weights.
"""

import hashlib
import itertools
import json
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig, AutoImageProcessor, AutoModel, AutoTokenizer
from transformers.utils import logging

from benchkit import BadInput
from benchkit._utils.notices import join_words
from benchkit_datasets.backbones.store import Stored
from benchkit_datasets.common.threads import map_ahead

LOCAL = {"local_files_only": True, "trust_remote_code": False}
# These make transformers read other weights, or fetch kernels, which are code.
_REFUSED_KEYS = ("transformers_weights", "quantization_config")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def choose_device() -> str:
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


@contextmanager
def silence_transformers() -> Iterator[None]:
    """Silence transformers' long reports on unused weights. Missing ones are checked here."""
    level, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if had_bars:
            logging.enable_progress_bar()


def load_network(folder: Path) -> Any:
    _require_plain_files(folder)
    config = AutoConfig.from_pretrained(folder, **LOCAL)
    config._attn_implementation = config._experts_implementation = None  # a file may name a kernel to fetch
    if "mask_ratio" in vars(config):  # a masked autoencoder would hide patches at random
        config.mask_ratio = 0.0
    model, report = AutoModel.from_pretrained(
        folder, config=config, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **LOCAL
    )
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise BadInput(f"its files lack the weights {join_words(missing, most=3)}, which would be random")
    return model.to(choose_device()).eval()


def _require_plain_files(folder: Path) -> None:
    shards = read_json(folder / "model.safetensors.index.json").get("weight_map", {}).values()
    is_there = shards or (folder / "model.safetensors").is_file()
    if not is_there or not all(name.endswith(".safetensors") for name in shards):
        raise BadInput(
            "it has no model.safetensors, and pickled weights are not loaded, as they can run code"
        )
    config = read_json(folder / "config.json")
    if refused := [key for key in _REFUSED_KEYS if config.get(key)]:
        raise BadInput(f"its config.json has {refused[0]}, and only plain weights are loaded")
    if (folder / "adapter_config.json").exists():
        raise BadInput("it has an adapter, which must be merged into its weights first")
    if "AutoModel" in config.get("auto_map", {}):
        raise BadInput("it needs code of its own, which is not run")


@contextmanager
def infer(model: Any, inputs: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the inputs on the model's device, and keep a GPU from rounding convolutions to 10 bits."""
    with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield {name: torch.as_tensor(values).to(model.device) for name, values in inputs.items()}


class ImageEncoder:
    def __init__(self, folder: Path) -> None:
        if not any(
            (folder / name).is_file() for name in ("preprocessor_config.json", "processor_config.json")
        ):
            raise BadInput("it has no preprocessor_config.json, so it is no model of images")
        self.model = load_network(folder)
        self.processor = AutoImageProcessor.from_pretrained(folder, backend="pil", **LOCAL)
        self.batch = 4 if self.model.device.type == "cpu" else 32
        self._side = 2 * max(value for value in dict(self.processor.size).values() if value)
        self._has_class_token = any("cls_token" in name for name, _ in self.model.named_parameters())

    def encode(
        self, numbers: Sequence[int], read: Callable[[int, int], Any]
    ) -> Generator[tuple[int, Stored], None, None]:
        with map_ahead(lambda n: (n, *self._prepare(read(n, self._side))), numbers, self.batch) as ready:
            while batch := list(itertools.islice(ready, self.batch)):
                inputs = {
                    name: np.concatenate([arrays[name] for _, arrays, _ in batch]) for name in batch[0][1]
                }
                for (number, _, seen), vector in zip(batch, self._embed(inputs), strict=True):
                    yield number, Stored(vector.tobytes(), seen)

    def _prepare(self, image: Any) -> tuple[dict[str, Any], bytes]:
        inputs = dict(self.processor(image, return_tensors="np"))
        return inputs, hashlib.sha256(inputs["pixel_values"].tobytes()).digest()[:16]

    def _embed(self, inputs: dict[str, Any]) -> Any:
        with infer(self.model, inputs) as tensors:
            return self._pool(tensors).cpu().numpy()

    def _pool(self, tensors: dict[str, Any]) -> Any:
        if hasattr(self.model, "get_image_features"):  # CLIP and similar models
            return self.model.get_image_features(**tensors).pooler_output
        outputs = self.model(**tensors)
        hidden = outputs.last_hidden_state
        if hidden.ndim == 4:
            pooled = outputs.get("pooler_output")
            return hidden.mean((2, 3)) if pooled is None else pooled.flatten(1)
        # Never a transformer's pooler: a classifier's checkpoint lacks it, so its weights are random.
        return hidden[:, 0] if self._has_class_token else hidden.mean(1)


BATCH = 32
_SORTED_AT_ONCE = 4096
_BATCH_TOKENS = 16_384  # fewer texts at a time where they are long
_POOLINGS = {
    "mean": lambda hidden, mask: (hidden * mask).sum(1) / mask.sum(1),
    "cls": lambda hidden, mask: hidden[:, 0],
    "max": lambda hidden, mask: hidden.masked_fill(mask == 0, -torch.inf).amax(1),
    "lasttoken": lambda hidden, mask: hidden[torch.arange(len(hidden)), mask.sum((1, 2)) - 1],
}


class TextEncoder:
    def __init__(self, folder: Path, prompt: str | None = None) -> None:
        steps = {
            step["type"].rpartition(".")[2]: folder / step["path"]
            for step in read_json(folder / "modules.json")
        }
        if unsupported := sorted(set(steps) - {"Transformer", "Pooling", "Normalize"}):
            raise BadInput(f"its modules.json has the step {unsupported[0]}, which is not supported")
        general = read_json(folder / "config_sentence_transformers.json")
        default_prompt = general.get("prompts", {}).get(general.get("default_prompt_name"), "")
        self._prompt = default_prompt if prompt is None else prompt
        self._pool = _choose_pooling(steps.get("Pooling", folder / "1_Pooling"), self._prompt)
        self._normalises = "Normalize" in steps
        folder = steps.get("Transformer", folder)
        self.model = load_network(folder)
        if self.model.main_input_name != "input_ids":
            raise BadInput("it is no model of texts")
        self.tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="right", **LOCAL)
        if len(self.tokenizer) <= len(self.tokenizer.all_special_ids):
            raise BadInput("it has no tokenizer's files")
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        settings = read_json(folder / "sentence_bert_config.json")
        self._lowers = settings.get("do_lower_case", False)
        positions = self.model.config.to_dict().get("max_position_embeddings", 512)
        self._limit = settings.get("max_seq_length") or min(self.tokenizer.model_max_length, positions)

    def encode(
        self, numbers: Sequence[int], read: Callable[[int], str]
    ) -> Generator[tuple[int, Stored], None, None]:
        """Embed texts in batches of similar length, so that little is padding."""
        for start in range(0, len(numbers), _SORTED_AT_ONCE):
            part = numbers[start : start + _SORTED_AT_ONCE]
            texts = [self._prompt + (read(n).lower() if self._lowers else read(n)) for n in part]
            tokens, notes = self._tokenise(texts)
            order = sorted(range(len(part)), key=lambda place: -len(tokens[place]["input_ids"]))
            while order:
                size = max(1, min(BATCH, _BATCH_TOKENS // len(tokens[order[0]]["input_ids"])))
                batch, order = order[:size], order[size:]
                inputs = self.tokenizer.pad([tokens[place] for place in batch], return_tensors="np")
                for place, vector in zip(batch, self._embed(inputs), strict=True):
                    seen = hashlib.sha256(np.array(tokens[place]["input_ids"]).tobytes()).digest()[:16]
                    yield part[place], Stored(vector.tobytes(), seen, notes[place])

    def _tokenise(self, texts: Sequence[str]) -> tuple[list[dict[str, Any]], list[str]]:
        found, notes = [], []
        added = self.tokenizer.num_special_tokens_to_add()
        for start in range(0, len(texts), BATCH):  # a few at a time: a tokenizer keeps what it cuts off
            some = texts[start : start + BATCH]
            whole = self.tokenizer(some, truncation=True, max_length=self._limit + 1)
            for place, text in enumerate(some):
                tokens, problems = {name: values[place] for name, values in whole.items()}, []
                if len(tokens["input_ids"]) > self._limit:
                    tokens = dict(self.tokenizer(text, truncation=True, max_length=self._limit))
                    problems.append(f"longer than {self._limit} tokens, and cut there")
                ids = tokens["input_ids"]
                if 2 * ids.count(self.tokenizer.unk_token_id) > len(ids) - added:
                    problems.append("mostly unknown to the model, as emoji or another script may be")
                found.append(tokens)
                notes.append("\n".join(problems))
        return found, notes

    def _embed(self, inputs: Any) -> Any:
        with infer(self.model, inputs) as tensors:
            hidden = self.model(**tensors).last_hidden_state
            pooled = self._pool(hidden, tensors["attention_mask"][:, :, None])
            return (torch.nn.functional.normalize(pooled) if self._normalises else pooled).cpu().numpy()


def _choose_pooling(folder: Path, prompt: str) -> Callable[[Any, Any], Any]:
    config = read_json(folder / "config.json")
    flagged = [
        key.removeprefix("pooling_mode_").removesuffix("_tokens").removesuffix("_token")
        for key, value in config.items()
        if key.startswith("pooling_mode_") and value
    ]
    mode = str(config.get("pooling_mode") or " and ".join(flagged) or "mean")
    if prompt and not config.get("include_prompt", True):
        mode += " without the prompt"
    if mode not in _POOLINGS:
        raise BadInput(f"it pools by {mode}, which is not supported")
    return _POOLINGS[mode]

"""Runs Hugging Face's models. Only this file imports torch, and only for items that the cache lacks.

A model is loaded from a folder: only safetensors, none of its own code, and no random weights.
`version` is that of the recipe: a saved model keeps the features that it was fitted on.
"""

import functools
import json
import timeit
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from transformers import AutoConfig, AutoImageProcessor, AutoModel, AutoTokenizer
from transformers.utils import logging

from benchkit import BadInput
from benchkit._utils.notices import join_words, say
from benchkit_datasets.backbones.errors import summarise_error
from benchkit_datasets.common.threads import map_ahead

LOCAL = {"local_files_only": True, "trust_remote_code": False}
# These make transformers read other weights, or fetch kernels, which are code.
_REFUSED_KEYS = ("transformers_weights", "quantization_config")
# The base model of these lacks the last step of their embedding: a projection, or a norm.
_WHOLE_ARCHITECTURES = ("VisionModelWithProjection", "PoolFormerForImageClassification")
_ENCODER_DECODERS = ("t5", "mt5", "umt5")
_CLEAR_GAIN = 1.3  # far from both 1 and the usual gain, so that a machine makes the same choice each time


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _list_steps(folder: Path) -> dict[str, Path]:
    """Return the folder of each step of a sentence-transformers model. Other models have none."""
    return {
        step["type"].rpartition(".")[2]: folder / step["path"] for step in read_json(folder / "modules.json")
    }


def has_towers(folder: Path) -> bool:
    """Tell whether a model embeds images and texts in one space, as CLIP and SigLIP do."""
    return {"text_config", "vision_config"} <= read_json(folder / "config.json").keys()


@contextmanager
def _silence_transformers() -> Iterator[None]:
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


def _load_config(folder: Path) -> Any:
    written = read_json(folder / "config.json")
    if refused := [key for key in _REFUSED_KEYS if written.get(key)]:
        raise BadInput(f"its config.json has {refused[0]}, and only plain weights are loaded")
    if (folder / "adapter_config.json").exists():
        raise BadInput("it has an adapter, which must be merged into its weights first")
    if "pretrained_cfg" in written:
        raise BadInput("it is a timm model, which transformers cannot run by itself")
    if written.get("auto_map") and written.get("model_type") not in transformers.CONFIG_MAPPING:
        raise BadInput("it needs code of its own, which is not run")
    config = AutoConfig.from_pretrained(folder, **LOCAL)
    config._attn_implementation = config._experts_implementation = None  # a file may name a kernel to fetch
    if "mask_ratio" in vars(config):  # a masked autoencoder would hide patches at random
        config.mask_ratio = 0.0
    return config


class Network:
    """A model's weights on a device. If a GPU fails, the CPU takes over."""

    def __init__(self, folder: Path, device: str, version: int) -> None:
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
        self._folder, self._version = _list_steps(folder).get("Transformer", folder), version
        self.device = device
        self.model = self._load()

    def run(self, compute: Callable[[Any, dict[str, Any]], Any], inputs: Mapping[str, Any]) -> NDArray[Any]:
        """Return `compute(model, tensors)`, in full single precision."""
        try:
            if self.model.device.type != torch.device(self.device).type:
                self.model.to(self.device)
            with torch.inference_mode(), _keep_precision():
                tensors = {name: torch.as_tensor(values).to(self.device) for name, values in inputs.items()}
                return compute(self.model, tensors).cpu().numpy()
        except Exception as error:  # a missing, old or full GPU each raises another kind
            if self.device == "cpu":
                raise
            say(
                f"The device {self.device} failed ({summarise_error(error)}), so the CPU takes over. "
                "device=cpu starts there."
            )
        self.device, self.model = "cpu", self._load()  # a GPU that has failed may not give the weights back
        return self.run(compute, inputs)

    @_silence_transformers()
    def _load(self) -> Any:
        shards = read_json(self._folder / "model.safetensors.index.json").get("weight_map", {}).values()
        is_there = shards or (self._folder / "model.safetensors").is_file()
        if not is_there or not all(name.endswith(".safetensors") for name in shards):
            raise BadInput(
                "it has no model.safetensors, and pickled weights are not loaded, as they can run code"
            )
        config = _load_config(self._folder)
        model, report = self._choose_class(config).from_pretrained(
            self._folder,
            config=config,
            use_safetensors=True,
            use_kernels=False,
            dtype=torch.float32,
            output_loading_info=True,
            **LOCAL,
        )
        if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
            raise BadInput(f"its files lack the weights {join_words(missing, most=3)}, which would be random")
        if hasattr(model, "classifier"):  # its logits are then its embedding
            model.classifier = torch.nn.Identity()
        if self.device == "cpu" and _is_convolution_faster():
            for layer in model.modules():
                if type(layer) is torch.nn.Linear:
                    layer.forward = functools.partial(_convolve, weight=layer.weight, bias=layer.bias)
        return model.eval()

    def _choose_class(self, config: Any) -> Any:
        if config.model_type in _ENCODER_DECODERS:
            return transformers.AutoModelForTextEncoding
        architecture = (config.architectures or [""])[0]
        if self._version > 1 and architecture.endswith(_WHOLE_ARCHITECTURES):
            return getattr(transformers, architecture)
        return AutoModel


def _convolve(rows: Any, weight: Any, bias: Any = None) -> Any:
    """Compute a linear layer as a 1 x 1 convolution, which torch gives to oneDNN and not to its BLAS."""
    image = rows.reshape(1, 1, -1, rows.shape[-1]).permute(0, 3, 1, 2)
    # The image is one pixel high, so the stride skips nothing. Without it, one thread would get the BLAS.
    result = torch.nn.functional.conv2d(image, weight[:, :, None, None], bias, stride=(2, 1))
    return result.permute(0, 2, 3, 1).reshape(*rows.shape[:-1], len(weight))


@functools.cache
def _is_convolution_faster() -> bool:
    """Time a typical layer both ways. MKL, the BLAS of torch on x86, leaves AVX-512 unused on AMD's CPUs."""
    rows, weight = torch.ones(1024, 384), torch.ones(1536, 384)
    with torch.inference_mode(), _keep_precision():
        calls = [functools.partial(way, rows, weight) for way in (torch.nn.functional.linear, _convolve)]
        seconds = [[timeit.timeit(call, number=1) for call in calls] for _ in range(5)]
    usual, convolved = np.min(seconds, axis=0)
    return bool(usual > _CLEAR_GAIN * convolved)


@contextmanager
def _keep_precision() -> Iterator[None]:
    """Keep products and convolutions from being rounded to 10 bits or fewer, whatever the session has set."""
    backends: Any = torch.backends
    operations = (backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul, backends.mkldnn.conv)
    rounded = [(op, op.fp32_precision) for op in operations if op.fp32_precision not in ("ieee", "none")]
    for operation, _ in rounded:
        operation.fp32_precision = "ieee"
    try:
        yield
    finally:
        for operation, precision in rounded:
            operation.fp32_precision = precision


class ImageEncoder:
    """Preprocesses images, and pools what a network makes of them."""

    @_silence_transformers()
    def __init__(self, folder: Path, version: int) -> None:
        _load_config(folder)
        if not any(
            (folder / name).is_file() for name in ("preprocessor_config.json", "processor_config.json")
        ):
            raise BadInput("it has no preprocessor_config.json, so it is no model of images")
        self.processor = AutoImageProcessor.from_pretrained(folder, backend="pil", **LOCAL)
        self.size = max(filter(None, dict(self.processor.size or {}).values()), default=512)
        self._version = version

    def embed(self, images: Sequence[Any], network: Network) -> NDArray[Any]:
        with map_ahead(lambda image: self.processor(image, return_tensors="np"), images) as results:
            prepared = list(results)
        size = 4 if network.device == "cpu" else len(images)  # a CPU is quicker while a batch fits its cache
        batches = (prepared[start : start + size] for start in range(0, len(images), size))
        inputs = ({key: np.concatenate([row[key] for row in batch]) for key in batch[0]} for batch in batches)
        return np.concatenate([network.run(self._pool, arrays) for arrays in inputs])

    def _pool(self, model: Any, tensors: dict[str, Any]) -> Any:
        if hasattr(model, "get_image_features"):  # CLIP and similar models
            return model.get_image_features(**tensors).pooler_output
        outputs = model(**tensors)
        for key in ("image_embeds", "logits"):
            if key in outputs:
                return outputs[key]
        hidden, pooled = outputs.last_hidden_state, outputs.get("pooler_output")
        if hidden.ndim == 4:
            return hidden.mean((2, 3)) if pooled is None else pooled.flatten(1)
        # Never a pooler with a dense layer: a classifier's checkpoint lacks it, so its weights are random.
        layers = model.pooler.modules() if getattr(model, "pooler", None) else ()
        is_dense = any(isinstance(layer, torch.nn.Linear) for layer in layers)
        if self._version > 1 and pooled is not None and not is_dense:
            return pooled
        has_class_token = any("cls_token" in name for name, _ in model.named_parameters())
        return hidden[:, 0] if has_class_token else hidden.mean(1)


_BATCH = 32
_BATCH_TOKENS = 16_384  # fewer texts at a time where they are long
_POOLINGS = {
    "mean": lambda hidden, mask: (hidden * mask).sum(1) / mask.sum(1),
    "cls": lambda hidden, mask: hidden[:, 0],
    "max": lambda hidden, mask: hidden.masked_fill(mask == 0, -torch.inf).amax(1),
    "lasttoken": lambda hidden, mask: hidden[torch.arange(len(hidden)), mask.sum((1, 2)) - 1],
}


class TextEncoder:
    """Tokenises texts, and pools what a network makes of them, as sentence-transformers' files say."""

    @_silence_transformers()
    def __init__(self, folder: Path, prompt: str | None, version: int) -> None:
        steps = _list_steps(folder)
        if unsupported := sorted(set(steps) - {"Transformer", "Pooling", "Normalize"}):
            raise BadInput(f"its modules.json has the step {unsupported[0]}, which is not supported")
        general = read_json(folder / "config_sentence_transformers.json")
        default_prompt = general.get("prompts", {}).get(general.get("default_prompt_name"), "")
        self._prompt = default_prompt if prompt is None else prompt
        self._pool_tokens = _choose_pooling(steps.get("Pooling", folder / "1_Pooling"), self._prompt)
        self._normalises = "Normalize" in steps
        self._width = general.get("truncate_dim") if version > 1 else None
        folder = steps.get("Transformer", folder)
        config = _load_config(folder).get_text_config()
        if not hasattr(config, "vocab_size"):
            raise BadInput("it is no model of texts")
        # SigLIP pools the last position, so it needs the padding that it was trained with.
        self._is_siglip = config.model_type.startswith("siglip")
        # Its own class of tokenizer needs sentencepiece, though tokenizer.json says the same.
        is_plain = config.model_type == "siglip_text_model" and (folder / "tokenizer.json").is_file()
        tokenizer_class: Any = transformers.PreTrainedTokenizerFast if is_plain else AutoTokenizer
        self.tokenizer = tokenizer_class.from_pretrained(folder, padding_side="right", **LOCAL)
        if len(self.tokenizer) <= len(self.tokenizer.all_special_ids):
            raise BadInput("it has no tokenizer's files")
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        settings = read_json(folder / "sentence_bert_config.json")
        self._lowers = settings.get("do_lower_case", self._is_siglip)
        positions = config.to_dict().get("max_position_embeddings", 512)
        self._limit = (
            (version > 1 and _read_max_length(settings))
            or settings.get("max_seq_length")
            or min(self.tokenizer.model_max_length, positions)
        )

    def inspect(self, texts: Sequence[str]) -> list[tuple[list[int] | None, list[str]]]:
        """Return each text's tokens, or None if they say little of it, and what the model loses of it."""
        found: list[tuple[list[int] | None, list[str]]] = []
        added = self.tokenizer.num_special_tokens_to_add()
        for tokens, is_cut in self._tokenise(texts):
            ids, losses = tokens["input_ids"], [f"cut after {self._limit} tokens"] if is_cut else []
            if 2 * ids.count(self.tokenizer.unk_token_id) > len(ids) - added:
                ids, losses = None, [*losses, "made mostly of unknown tokens"]
            found.append((ids, losses))
        return found

    def embed(self, texts: Sequence[str], network: Network) -> NDArray[Any]:
        """Embed texts in batches of similar length, so that little is padding."""
        tokens, vectors = [tokens for tokens, _ in self._tokenise(texts)], dict[int, NDArray[Any]]()
        order = sorted(range(len(texts)), key=lambda place: -len(tokens[place]["input_ids"]))
        while order:
            size = max(1, min(_BATCH, _BATCH_TOKENS // len(tokens[order[0]]["input_ids"])))
            batch, order = order[:size], order[size:]
            padding = {"padding": "max_length", "max_length": self._limit} if self._is_siglip else {}
            inputs = self.tokenizer.pad([tokens[place] for place in batch], return_tensors="np", **padding)
            vectors.update(zip(batch, network.run(self._pool, inputs), strict=True))
        return np.array([vectors[place] for place in range(len(texts))])

    def _tokenise(self, texts: Sequence[str]) -> Iterator[tuple[dict[str, Any], bool]]:
        """Yield each text's tokens, and whether it was cut."""
        texts = [self._prompt + (text.lower() if self._lowers else text) for text in texts]
        for start in range(0, len(texts), _BATCH):  # a few at a time: a tokenizer keeps what it cuts off
            some = texts[start : start + _BATCH]
            whole = self.tokenizer(some, truncation=True, max_length=self._limit + 1)
            for place, text in enumerate(some):
                if len(whole["input_ids"][place]) > self._limit:
                    yield dict(self.tokenizer(text, truncation=True, max_length=self._limit)), True
                else:
                    yield {name: values[place] for name, values in whole.items()}, False

    def _pool(self, model: Any, tensors: dict[str, Any]) -> Any:
        if hasattr(model, "get_text_features"):  # the text tower of CLIP and similar models
            keys = ("input_ids",) if self._is_siglip else ("input_ids", "attention_mask")
            return model.get_text_features(**{key: tensors[key] for key in keys}).pooler_output
        pooled = self._pool_tokens(model(**tensors).last_hidden_state, tensors["attention_mask"][:, :, None])
        return (torch.nn.functional.normalize(pooled) if self._normalises else pooled)[:, : self._width]


def _read_max_length(settings: Mapping[str, Any]) -> int | None:
    """Return the token limit in `processing_kwargs`. Any other setting there would change the tokens too."""
    groups = settings.get("processing_kwargs") or {}
    given = groups.get("common", {}) | groups.get("text", {})
    if unsupported := sorted(set(given) - {"max_length", "truncation", "padding"}):
        raise BadInput(f"its processing_kwargs has {unsupported[0]}, which is not supported")
    return given.get("max_length")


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

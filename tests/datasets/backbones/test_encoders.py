"""With torch: small random models for the rules, and the real ones against saved features.

All in one file, so that one process imports torch.
"""

import functools
import json
import os
import shutil
import socket
import subprocess
import sys
from importlib.util import find_spec
from unittest import mock

import numpy as np
import pytest
from PIL import Image

from benchkit import BadInput, Data
from benchkit_datasets import Pictures
from benchkit_datasets.backbones import extraction, huggingface, resolve, survey
from benchkit_datasets.builtin.intents import Banking77, Clinc150
from benchkit_datasets.texts.items import survey_texts

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (find_spec("torch") and find_spec("transformers")), reason="needs [backbones]"),
]
SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
VISION = SMALL | {"image_size": 16, "patch_size": 8}
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "query", ":", "a", "b", "c", "na"]


@pytest.fixture
def torch():
    import torch

    torch.manual_seed(0)
    torch.set_num_threads(1)
    with torch.no_grad():
        yield torch


@pytest.fixture
def hf(torch):
    import transformers

    return transformers


@pytest.fixture
def save(hf, tmp_path):
    def save(model, name="model"):
        model.eval().save_pretrained(folder := tmp_path / name)
        if model.config.model_type in ("bert", "t5"):
            hf.BertTokenizer(vocab={word: n for n, word in enumerate(WORDS)}).save_pretrained(folder)
        else:
            settings = {"size": {"height": 16, "width": 16}, "resample": 0, "do_normalize": False}
            write(folder / "preprocessor_config.json", image_processor_type="ViTImageProcessor", **settings)
        return folder

    return save


@pytest.fixture
def bert(hf):
    return hf.BertModel(hf.BertConfig(vocab_size=len(WORDS), max_position_embeddings=12, **SMALL))


def write(path, **changes):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | changes))


def list_steps(folder, *steps):
    paths = {"Transformer": "", "Pooling": "1_Pooling"}
    modules = [
        {"path": paths.get(item, item), "type": f"sentence_transformers.models.{item}"} for item in steps
    ]
    (folder / "modules.json").write_text(json.dumps(modules))


def embed(texts, folder, prompt=None, device="auto"):
    rows = Data(np.empty((len(texts), 0)), np.zeros(len(texts), int))
    found = resolve.resolve_backbones("text", [str(folder)], (), prompt, device)
    return survey.join_features(survey_texts(texts, str, rows, found, "keep"))


def compute_states(torch, model, text):
    """Of one text by itself, so with no padding."""
    ids = [WORDS.index(word) for word in ["[CLS]", *text.split(), "[SEP]"]]
    return model(torch.tensor([ids])).last_hidden_state[0].numpy()


def build_vision(hf, kind):
    """The model, and what its features should be."""
    if kind == "dinov2":
        model = hf.Dinov2Model(hf.Dinov2Config(**VISION))
        return model, lambda pixels: model(pixels).last_hidden_state[:, 0]
    if kind == "classifier":  # its checkpoint has no pooler
        model = hf.ViTForImageClassification(hf.ViTConfig(**VISION))
        return model, lambda pixels: model.vit(pixels).last_hidden_state[:, 0]
    if kind == "swin":  # it has no class token
        sizes = {"embed_dim": 8, "depths": [1], "num_heads": [2], "window_size": 2}
        model = hf.SwinModel(hf.SwinConfig(image_size=16, **sizes))
        return model, lambda pixels: model(pixels).pooler_output
    if kind == "clip":
        model = hf.CLIPModel(hf.CLIPConfig(text_config=SMALL, vision_config=VISION, projection_dim=8))
        return model, lambda pixels: model.visual_projection(model.vision_model(pixels).pooler_output)
    if kind == "clip-tower":
        model = hf.CLIPVisionModelWithProjection(hf.CLIPVisionConfig(projection_dim=8, **VISION))
        return model, lambda pixels: model(pixels).image_embeds
    if kind in ("CLIP", "Siglip"):
        model = getattr(hf, f"{kind}VisionModel")(getattr(hf, f"{kind}VisionConfig")(**VISION))
        return model, lambda pixels: model(pixels).pooler_output
    if kind == "beit":
        model = hf.BeitForImageClassification(hf.BeitConfig(**VISION))
        return model, lambda pixels: model.beit(pixels).pooler_output
    if kind == "poolformer":
        sizes = {"depths": [1], "hidden_sizes": [8], "patch_sizes": [3], "strides": [2], "padding": [1]}
        model = hf.PoolFormerForImageClassification(hf.PoolFormerConfig(num_encoder_blocks=1, **sizes))
        return model, lambda pixels: model.norm(model.poolformer(pixels)[0]).mean((2, 3))
    model = hf.ResNetModel(hf.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1]))
    return model, lambda pixels: model(pixels).last_hidden_state.mean((2, 3))


def read_pixels(torch, top):
    pixels = np.array([Image.open(path) for path in sorted(top.rglob("*.png"))]).repeat(4, 1).repeat(4, 2)
    return torch.tensor(pixels / 255, dtype=torch.float32).permute(0, 3, 1, 2)


@pytest.mark.parametrize(
    "kind",
    ["dinov2", "classifier", "swin", "clip", "clip-tower", "CLIP", "Siglip", "beit", "poolformer", "resnet"],
)
def test_each_kind_of_image_model_is_pooled_rightly(torch, hf, save, plant, kind):
    model, compute = build_vision(hf, kind)
    folder, top = save(model), plant("cat", "dog", count=3)
    expected = compute(read_pixels(torch, top))
    np.testing.assert_allclose(Pictures(top, backbone=folder).load().X, expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["dinov2", "swin", "CLIP", "Siglip"])
def test_linear_layers_as_convolutions_give_the_same_vectors(torch, hf, save, plant, kind, monkeypatch):
    from benchkit_datasets.backbones import encoders

    model, compute = build_vision(hf, kind)
    folder, top = save(model), plant("cat", "dog", count=3)
    monkeypatch.setattr(encoders, "_is_convolution_faster", lambda: True)
    monkeypatch.setattr(encoders, "_convolve", convolve := mock.Mock(wraps=encoders._convolve))
    X = Pictures(top, backbone=folder).load().X
    np.testing.assert_allclose(X, compute(read_pixels(torch, top)), atol=1e-5)
    assert convolve.called


def test_a_large_linear_layer_goes_to_onednn_on_one_thread(torch):
    from benchkit_datasets.backbones.encoders import _convolve

    rows, weight, bias = torch.randn(3, 70, 128), torch.randn(96, 128), torch.randn(96)
    with torch.profiler.profile() as profile:
        result = _convolve(rows, weight, bias)
    np.testing.assert_allclose(result, rows.double() @ weight.double().T + bias, atol=1e-4)
    if torch.backends.mkldnn.is_available():
        assert "aten::mkldnn_convolution" in {event.name for event in profile.events()}


def test_a_model_of_the_first_recipe_keeps_the_features_that_it_was_fitted_on(torch, hf, save, plant):
    model, compute = build_vision(hf, "clip-tower")
    pictures = Pictures(top := plant("cat", "dog"), backbone=save(model))
    reader, pixels = pictures.make_reader(pictures.survey()), read_pixels(torch, top)
    np.testing.assert_allclose(reader.read(top).X, compute(pixels), atol=1e-5)
    reader.backbone["version"] = 1
    np.testing.assert_allclose(reader.read(top).X, model(pixels).last_hidden_state.mean(1), atol=1e-5)


@pytest.mark.parametrize("family", ["CLIP", "Siglip"])
def test_class_names_come_from_the_text_tower(torch, hf, save, plant, family):
    text = SMALL | {"vocab_size": len(WORDS), "max_position_embeddings": 8, "eos_token_id": 3}
    config = getattr(hf, f"{family}Config")(text_config=text, vision_config=VISION)
    folder = save(model := getattr(hf, f"{family}Model")(config))
    hf.BertTokenizer(vocab={word: n for n, word in enumerate(WORDS)}).save_pretrained(folder)
    data = Pictures(plant("a_b", "na"), backbone=folder, template="{}").survey()
    for vector, ids in zip(
        data.class_names(np.unique(data.y), "model").vectors, ([2, 7, 8, 3], [2, 10, 3]), strict=True
    ):
        padding = [0] * (8 - len(ids)) if family == "Siglip" else []
        expected = model.get_text_features(torch.tensor([ids + padding])).pooler_output[0]
        np.testing.assert_allclose(vector, expected, atol=1e-5)


def test_a_backbone_without_a_text_side_has_no_class_names(hf, save, plant):
    data = Pictures(plant("cat", "dog"), backbone=save(build_vision(hf, "dinov2")[0])).survey()
    with pytest.raises(BadInput, match="text side"):
        data.class_names(np.unique(data.y), "model")


def test_a_processor_without_a_size(torch, hf, plant, tmp_path):
    model = hf.Siglip2VisionModel(hf.Siglip2VisionConfig(patch_size=2, num_patches=16, **SMALL)).eval()
    processor, top = hf.Siglip2ImageProcessorPil(patch_size=2, max_num_patches=16), plant("cat", "dog")
    for part in (model, processor):
        part.save_pretrained(tmp_path / "model")
    inputs = processor([Image.open(path) for path in sorted(top.rglob("*.png"))], return_tensors="pt")
    X = Pictures(top, backbone=tmp_path / "model").load().X
    np.testing.assert_allclose(X, model(**inputs).pooler_output, atol=1e-5)


def test_the_cpu_takes_over_from_a_device_that_fails(torch, save, bert, capsys):
    folder = save(bert)
    X = embed(["a b"], folder, device="cuda:99").X
    np.testing.assert_allclose(X[0], compute_states(torch, bert, "a b").mean(0), atol=1e-5)
    assert "cuda:99 failed" in capsys.readouterr().err


def test_the_sessions_precision_is_set_aside_and_restored(torch, save, bert, monkeypatch):
    operations, during = (torch.backends.cuda.matmul, torch.backends.cudnn.conv), set()
    monkeypatch.setattr(torch.backends, "fp32_precision", "tf32")
    with torch.nn.modules.module.register_module_forward_hook(
        lambda *_: during.update(operation.fp32_precision for operation in operations)
    ):
        embed(["a b"], save(bert))
    assert during == {"ieee"} and [operation.fp32_precision for operation in operations] == ["tf32"] * 2
    operations[0].fp32_precision = "none"


def test_a_masked_autoencoder_sees_the_whole_image(hf, save, plant):
    folder, top = save(hf.ViTMAEModel(hf.ViTMAEConfig(**VISION))), plant("cat", "dog")
    first = Pictures(top, backbone=folder).load().X
    Pictures.feature_cache.clear()
    np.testing.assert_allclose(Pictures(top, backbone=folder).load().X, first, atol=1e-5)


@pytest.mark.parametrize(
    ("config", "pool"),
    [
        (None, lambda states: states.mean(0)),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda states: states[0]),
        ({"pooling_mode_max_tokens": True}, lambda states: states.max(0)),
        ({"pooling_mode": "lasttoken"}, lambda states: states[-1]),
    ],
)
def test_texts_are_pooled_as_asked_without_the_padding_and_in_order(torch, save, bert, config, pool):
    folder, texts = save(bert), ["a", "b c a b c a b", "na", "c c b"]
    expected = np.array([pool(compute_states(torch, bert, text)) for text in texts])
    if config:
        list_steps(folder, "Transformer", "Pooling", "Normalize")
        write(folder / "1_Pooling/config.json", **config)
        expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(embed(texts, folder).X, expected, atol=1e-5)


@pytest.mark.parametrize("limit", [12, 6])
def test_long_texts_are_cut_and_unknown_ones_warned_of_also_from_the_cache(torch, save, bert, limit):
    folder = save(bert)
    if limit < 12:
        write(folder / "sentence_bert_config.json", max_seq_length=limit)
    for _ in range(2):
        data = embed(["b " * (limit - 2), "a " * 600, "🙂", "😡", "a " * 99 + "b"], folder)
        np.testing.assert_allclose(
            data.X[1], compute_states(torch, bert, "a " * (limit - 2)).mean(0), atol=1e-5
        )
        cut, unknown = data.limits
        assert (
            f"2 of 5 texts are cut after {limit} tokens" in cut and "2 of 5 texts are made mostly" in unknown
        )
        assert data.columns["copy"].tolist() == [0, 1, 2, 3, 1]  # two emoji merely coincide


def test_the_settings_of_newer_sentence_transformers_are_honoured(torch, save, bert):
    folder = save(bert)
    write(folder / "config.json", auto_map={"AutoModel": "not.needed"})
    write(folder / "config_sentence_transformers.json", truncate_dim=5)
    write(folder / "sentence_bert_config.json", processing_kwargs={"text": {"max_length": 4}})
    expected = compute_states(torch, bert, "a b").mean(0)[:5]
    np.testing.assert_allclose(embed(["a b c"], folder).X[0], expected, atol=1e-5)


def test_of_t5_the_encoder_is_used(torch, hf, save):
    model = hf.T5Model(
        hf.T5Config(vocab_size=len(WORDS), d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2)
    )
    folder = save(model)
    np.testing.assert_allclose(
        embed(["a"], folder).X[0], compute_states(torch, model.encoder, "a").mean(0), atol=1e-5
    )


@pytest.mark.parametrize("name", ["e5-small-v2", "models--intfloat--e5-small-v2/snapshots/ffb93f3"])
def test_e5_gets_its_prompt_unless_told_otherwise(torch, save, bert, name):
    folder = save(bert, name)
    for prompt, text in ((None, "query : a"), ("", "a"), ("b ", "b a")):
        expected = compute_states(torch, bert, text).mean(0)
        np.testing.assert_allclose(embed(["a"], folder, prompt).X[0], expected, atol=1e-5)


def test_a_checkpoint_in_half_precision_runs_in_single(torch, save, bert):
    folder = save(bert.to(torch.bfloat16))
    expected = compute_states(torch, bert.float(), "a b").mean(0)
    np.testing.assert_allclose(embed(["a b"], folder).X[0], expected, atol=1e-5)


def test_models_that_are_refused(torch, hf, save, bert, plant, tmp_path):
    sound, mark = save(bert), tmp_path / "ran"

    def pickle_weights(folder):
        (folder / "model.safetensors").unlink()
        torch.save(bert.state_dict(), folder / "pytorch_model.bin")

    def pickle_shards(folder):
        pickle_weights(folder)
        shards = dict.fromkeys(bert.state_dict(), "pytorch_model.bin")
        write(folder / "model.safetensors.index.json", weight_map=shards, metadata={})

    def add_code(folder):
        (folder / "own.py").write_text(f"open({str(mark)!r}, 'w')")
        classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
        write(folder / "config.json", model_type="own", auto_map=classes)

    defects = [
        (pickle_weights, "pickled"),
        (pickle_shards, "pickled"),
        (lambda folder: write(folder / "config.json", transformers_weights="adapter_model.bin"), "plain"),
        (add_code, "code of its own"),
        (lambda folder: write(folder / "config.json", num_hidden_layers=2), "would be random"),
        (lambda folder: write(folder / "config.json", pretrained_cfg={}), "timm"),
        (lambda folder: list_steps(folder, "Transformer", "Pooling", "Dense"), "step Dense"),
        (lambda folder: write(folder / "1_Pooling/config.json", pooling_mode="weightedmean"), "weightedmean"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "Cannot use the backbone"),
        (lambda folder: [path.unlink() for path in folder.glob("tokenizer*")], "tokenizer"),
    ]
    for number, (spoil, cause) in enumerate(defects):
        spoil(folder := shutil.copytree(sound, tmp_path / str(number)))
        with pytest.raises(BadInput, match=cause):
            embed(["a"], folder)
    assert not mark.exists() and not Pictures.feature_cache.contents()
    with pytest.raises(BadInput, match="no model of images"):
        Pictures(plant("cat", "dog"), backbone=sound).load()
    with pytest.raises(BadInput, match="no model of texts"):
        embed(["a"], save(build_vision(hf, "dinov2")[0], "vision"))


def test_a_name_is_resolved_to_its_commit_once(monkeypatch):
    import huggingface_hub

    def find_commit(revision):
        (found,) = resolve.resolve_backbones("text", ["some/model"], [revision], None).values()
        return found.revision

    def fail(*arguments, **options):
        raise ConnectionError("no route")

    answer = huggingface_hub.ModelInfo(id="some/model", sha="c" * 40)
    monkeypatch.setattr(huggingface_hub.HfApi, "model_info", lambda *arguments, **options: answer)
    assert find_commit("main") == "c" * 40
    monkeypatch.setattr(huggingface_hub.HfApi, "model_info", fail)
    assert find_commit("main") == "c" * 40
    with pytest.raises(BadInput, match="Could not get the backbone some/model"):
        find_commit("v2")


@pytest.fixture
def silent_hub(tmp_path, monkeypatch):
    """Makes the hub take connections and never answer, and returns the place of a cached model."""
    from huggingface_hub import constants

    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{server.getsockname()[1]}")
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.05)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        (references := tmp_path / "hub/models--some--model/refs").mkdir(parents=True)
        (references / "main").write_text("c" * 40)
        yield f"hub/models--some--model/snapshots/{'c' * 40}"


def test_without_the_hub_only_a_whole_copy_of_a_text_model_serves(torch, save, bert, silent_hub):
    with pytest.raises(BadInput, match=r"Could not get.*Timeout"):
        embed(["a b"], "some/model")
    folder = save(bert, silent_hub)
    with pytest.raises(huggingface.HubError, match=r"without modules\.json"):
        embed(["a b"], "some/model")
    list_steps(folder, "Transformer", "Pooling")
    write(folder / "sentence_bert_config.json")
    write(folder / "config_sentence_transformers.json")
    with pytest.raises(huggingface.HubError, match="without 1_Pooling"):
        embed(["a b"], "some/model")
    write(folder / "1_Pooling/config.json", pooling_mode="cls")
    np.testing.assert_allclose(
        embed(["a b"], "some/model").X[0], compute_states(torch, bert, "a b")[0], atol=1e-5
    )


@pytest.fixture(scope="module")
def load_once():
    return functools.cache(extraction.load_encoder)


@pytest.fixture
def real_models(torch, load_once, monkeypatch):
    monkeypatch.setattr(extraction, "load_encoder", load_once)


def compute_cosines(X, saved):
    saved = saved.astype(float)
    return (X * saved).sum(1) / np.linalg.norm(X, axis=1) / np.linalg.norm(saved, axis=1)


@pytest.mark.parametrize("name", ["caltech101-small", "eurosat-small"])
def test_fresh_features_of_images_match_the_saved_ones(real_models, find_data, name):
    saved = np.load(find_data(f"features/{name}.dinov2-small.npz"))
    items = Pictures(find_data(f"images/{name}.zip")).survey()
    assert np.array_equal(items.y, saved["y"])
    rows = np.linspace(0, len(items.y) - 1, 6).astype(int)
    assert compute_cosines(survey.join_features(items.take(rows)).X, saved["X"][rows]).min() > 0.99


@pytest.mark.parametrize("dataset", [Banking77(), Clinc150()], ids=lambda dataset: dataset.name)
def test_fresh_features_of_texts_match_the_saved_ones(real_models, find_data, dataset):
    saved = np.load(find_data(f"features/{dataset.name}.all-MiniLM-L6-v2.npz"))
    rows = np.linspace(0, len(saved["y"]) - 1, 48).astype(int)
    assert (
        compute_cosines(survey.join_features(dataset.survey().take(rows)).X, saved["X"][rows]).min() > 0.9999
    )


def test_a_full_hit_needs_neither_torch_nor_the_network(real_models, plant, tmp_path):
    first = Pictures(top := plant("cat", "dog", count=1)).load()
    script = (
        "import sys; from benchkit_datasets import Pictures; "
        "print(Pictures(sys.argv[1]).load().X.tobytes().hex()); "
        "assert not {'torch', 'transformers', 'huggingface_hub'} & set(sys.modules)"
    )
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "none")}
    shown = subprocess.check_output([sys.executable, "-c", script, top], env=offline, text=True)
    assert shown.strip() == first.X.tobytes().hex()

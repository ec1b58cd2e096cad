"""The page docs/deploying.md, command by command."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests

from benchkit_datasets.backbones import extraction, resolve

PAGE = (Path(__file__).parents[3] / "docs/deploying.md").read_text().replace("\\\n", "")
COMMANDS = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", PAGE, re.MULTILINE)
REQUEST, ANSWER = json.loads(re.search("-d '(.*)'", PAGE).group(1)), json.loads(COMMANDS[-1][1])


def follow_page(cli):
    """Run all before the server, and return what each command printed."""
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL).group(1), {})
    printed = []
    for line, _ in COMMANDS[:-2]:
        program, _, rest = line.partition(" ")
        if program == "rm":
            Path(rest).unlink()
        else:
            small = " --splits 1 --jobs 0 --no-track" if rest.startswith("compare") else ""
            printed.append(cli.run(rest + small).stdout)
    assert len(json.loads(Path("model-2/model.json").read_text())["labels"]) == 14
    assert printed[-2].splitlines()[1].startswith("card_arrival,") and printed[-1] == 'label\n""\n'
    return printed


@pytest.fixture(autouse=True)
def own_backbone(tmp_path, monkeypatch):
    monkeypatch.setenv("BENCHKIT_FEATURES", str(tmp_path / "features"))
    yield
    extraction._keep_encoder.cache_clear()
    resolve._locate.cache_clear()


class Letters:
    """In place of the backbone: a text's features are its letters."""

    loads = 0

    def __init__(self, backbone):
        Letters.loads += 1

    def embed_texts(self, texts):
        return [np.bincount(list(text.encode()), minlength=128) for text in texts]

    def inspect_texts(self, texts):
        return [(list(text.encode()), []) for text in texts]


@pytest.mark.slow
def test_the_page_on_made_up_texts(cli, monkeypatch):
    import mlflow.pyfunc

    monkeypatch.setattr(extraction, "load_encoder", Letters)
    monkeypatch.setattr(resolve, "list_versions", lambda kind: [])
    random, letters = np.random.default_rng(0), list("abcdefghijklmnopqrstuvwxyz")
    stems = {f"intent_{number}": "".join(random.choice(letters, 20)) for number in range(13)}
    stems = {"card_arrival": REQUEST["inputs"]["text"][0], **stems}
    for part in ("train", "test"):
        rows = [
            (f"{stem} {''.join(random.choice(letters, 4))}", label) for label, stem in [*stems.items()] * 40
        ]
        pd.DataFrame(rows, columns=["text", "category"]).to_csv(f"{part}.csv", index=False)
    assert "is not significant" in " ".join(follow_page(cli)[-3].split())
    extraction._keep_encoder.cache_clear()
    loaded, loads = mlflow.pyfunc.load_model("model-2"), Letters.loads
    answer = loaded.predict(pd.DataFrame(REQUEST["inputs"]), params=REQUEST["params"])
    assert answer.tolist() == ANSWER["predictions"]
    assert Letters.loads == loads  # it was warm


@pytest.mark.slow
def test_the_page_on_banking77_with_its_backbone_and_a_server(cli, shell):
    pytest.importorskip("transformers")
    if not (data := Path(os.environ.get("BENCHKIT_DATA", ""), "banking77")).is_dir():
        pytest.skip("needs downloaded data")
    for name in ("train.csv", "test.csv"):
        shutil.copyfile(data / name, name)
    shown = re.search(r"Accuracy ([\d.]+)%", PAGE).group(1)
    measured = re.search(r"Accuracy ([\d.]+)%", follow_page(cli)[-3]).group(1)
    assert float(measured) == pytest.approx(float(shown), abs=0.5)
    port = shell.free_port()
    shell.start(COMMANDS[-2][0].removeprefix("mlflow ").replace("5001", str(port)), program=["mlflow"])
    shell.wait_for(lambda: shell.listens(port))
    with requests.Session() as session:
        session.trust_env = False
        answer = session.post(f"http://127.0.0.1:{port}/invocations", json=REQUEST)
    assert answer.json() == ANSWER

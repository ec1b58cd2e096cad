"""`study.toml`: a run's options and its question, as a config."""

import json

from benchkit._utils.notices import join_words
from benchkit.results.question import Question
from benchkit.results.run import Run

CONFIG = "study.toml"


def write_config(run: Run, question: Question) -> str:
    """Return the config with which `benchkit compare` makes the same table."""

    def quote(value: object) -> str:
        return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")

    options = dict(run.config or {})
    asked = {key: vars(question)[key] for key in ("alpha", "pairs", "family", "test", "spread")}
    options |= asked | {"margin": question.margin or 0, "run_name": question.title or None}
    if question.metric:
        options["metrics"] = list(run.tested)
    lines = [
        f"# benchkit compare --config {CONFIG}",
        "# Files are looked for beside this one, and then from the current folder.",
    ]
    if isinstance(methods := options["methods"], list) and question.reference in methods:
        options["methods"] = sorted(methods, key=lambda method: method != question.reference)
    elif "reference" in question.reframed:  # it came from a sweep, or from "all"
        lines.append(
            f"# Then run benchkit report on the results, with --reference {quote(question.reference)}."
        )
    if changed := [flag for flag in ("reference", "metric") if flag in question.reframed]:
        lines.append(f"# Chosen after the scores were seen: the {join_words(changed)}.")
    lines += [f"{key} = {quote(value)}" for key, value in options.items() if value is not None]
    if question.names:
        lines += [
            "",
            "[rename]",
            *(f"{quote(label)} = {quote(name)}" for label, name in question.names.items()),
        ]
    return "\n".join(lines) + "\n"

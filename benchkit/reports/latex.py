"""Parts for a manuscript: the table, the paragraph and the references."""

import re
import textwrap

from benchkit.reports import tables
from benchkit.reports.findings import Entry, Findings, shots_text
from benchkit.reports.verdict import design_paragraph

_SPECIAL = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]"},  # after \\ they would be its argument
    "*": "{*}",
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
}


def escaped(text: str) -> str:
    return "".join(_SPECIAL.get(character, character) for character in " ".join(text.split())).replace(
        "--", "-{}-"
    )


def _cell(findings: Findings, dataset: Entry, shots: int, method: str) -> str:
    metric = dataset["tested"][0]
    score = findings.score(dataset, metric, shots, method)
    if score["mean"] is None:
        return "--"
    text = findings.mean_and_margin(score).replace("±", r"\pm ")
    star = "^{*}" if findings.starred(dataset, metric, shots, method) else r"\phantom{^{*}}"
    return f"(n={score['n']}) " * (score["n"] < findings.options["splits"]) + f"${text}{star}$"


def _table(findings: Findings, dataset: Entry) -> str:
    caption = (
        f"{findings.title(dataset['tested'][0])} on {dataset['label']}. {tables.scores_legend(findings)}"
    )
    rows = [
        " & ".join(
            [escaped(method), *(_cell(findings, dataset, shots, method) for shots in dataset["shots"])]
        )
        for method in findings.methods
    ]
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{escaped(caption)}}}",
        rf"\begin{{tabular}}{{l{'r' * len(dataset['shots'])}}}",
        r"\toprule",
        " & ".join(["Method", *map(shots_text, dataset["shots"])]) + r" \\",
        r"\midrule",
        *(rf"{row} \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def table(findings: Findings) -> str:
    return "% Needs \\usepackage{booktabs}.\n" + "\n".join(
        _table(findings, dataset) for dataset in findings.datasets
    )


def paragraph(findings: Findings) -> str:
    text = escaped(design_paragraph(findings))
    return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False) + "\n"


def references(findings: Findings) -> str:
    """Each BibTeX entry once. A citation in plain words becomes a comment."""
    entries: dict[str, str] = {}
    for source in (*findings.summary["methods"], *findings.datasets):
        for part in re.split(r"(?m)^\s*(?=@\w+\s*\{)", textwrap.dedent(source["citation"])):
            if key := re.match(r"@\w+\s*\{\s*([^,\s]+)", part):
                entries.setdefault(key.group(1), part.strip())
            elif part.strip():
                entries.setdefault(part, "% " + " ".join(part.replace("@", " at ").split()))
    return "".join(f"{entry}\n\n" for entry in entries.values())

"""The table of what ran. It alone gives labels and paths in full, since they are needed to repeat the run."""

from collections.abc import Mapping

from benchkit.reports.findings import Findings
from benchkit.reports.tables import Table
from benchkit.results.run import Origin


def tabulate_provenance(findings: Findings) -> Table:
    def settings(entry: Origin, names: Mapping[str, str]) -> str:
        label = "".join(f"{label}: " for label, name in names.items() if label != name == entry.label)
        return label + ", ".join(
            [*(f"{key}={value}" for key, value in entry.parameters.items()), f"from {entry.package}"]
        )

    rows = [
        [findings.format_method(one.label), settings(one, findings.names.methods)]
        for one in findings.run.methods
    ]
    for dataset in findings.datasets:
        which = " of the first split" if dataset.generated else ""
        which = which if dataset.rows else " of the scores"
        scaling = f", scaling in each trial: {dataset.scaling}" if dataset.rows else ""
        rows.append(
            [
                dataset.label,
                f"{settings(dataset, findings.names.datasets)}{scaling}\nSHA-256{which} {dataset.sha256[0]}",
            ]
        )
    rows.append(
        ["trials", ", ".join(f"{count:,} {kind}" for kind, count in vars(findings.run.trials).items())]
    )
    rows.append(
        ["versions", ", ".join(f"{name} {version}" for name, version in findings.run.versions.items())]
    )
    rows.append(["comparison", f"{findings.run.id}, {findings.run.created}"])
    return Table("", ["what", "details"], [row for row in rows if row[1]], labels=2)

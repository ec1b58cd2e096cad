"""Logging a comparison once, however often and however abruptly it is tried."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchkit.protocols import BadInput
from benchkit.reports import document, markdown
from benchkit.reports import folder as folders
from benchkit.reports.findings import Findings
from benchkit.reports.verdict import write_verdict
from benchkit.tracking import experiments, layout, views
from benchkit.tracking.embedded import local_folder
from benchkit.tracking.errors import RefusalError, TrackingError, is_forbidden
from benchkit.tracking.layout import COMPARISON_TAG, KIND_TAG, NAME_TAG, SUMMARY_TAG
from benchkit.tracking.store import Store, read_pages
from benchkit.tracking.writer import KEY_TAG, OWNER_TAG, Writer

if TYPE_CHECKING:
    from mlflow import MlflowClient

_DESCRIPTION_TAG = "mlflow.note.content"
_LONGEST_VERDICT = 6500  # MLflow cuts a description at 8,000


def check(store: Store, experiment: str) -> None:
    """Before any fitting, so that hours of work do not end at a wrong address or a missing permission."""
    try:
        with store.client(patient=False, create=True) as client:
            experiments.writable_id(store, client, experiment)
    except RefusalError as error:
        raise BadInput(f"{error} --no-track runs without MLflow.") from None
    except TrackingError as error:
        raise BadInput(
            f"{error} Check --tracking-uri and MLFLOW_TRACKING_URI, or run with --no-track."
        ) from None


def log(
    store: Store, experiment: str, findings: Findings, folder: Path, name: str | None = None
) -> dict[str, str]:
    """Returns the links to the leaderboard, the report and the curves."""
    with store.client(patient=True, create=True) as client:
        owner = store.owner
        experiment_id = experiments.writable_id(store, client, experiment)
        _drop_unfinished(client, experiment_id, owner)
        try:
            return _log_missing(store, Writer(client, experiment_id, owner), findings, folder, name)
        except KeyboardInterrupt:
            _drop_unfinished(client, experiment_id, owner)
            raise


def _log_missing(
    store: Store, writer: Writer, findings: Findings, folder: Path, name: str | None
) -> dict[str, str]:
    client, experiment_id = writer.client, writer.experiment_id
    query = f"tags.`{COMPARISON_TAG}` = '{findings.run.id}'"
    logged = {run.data.tags.get(KEY_TAG): run for run in _search(client, experiment_id, query, "FINISHED")}
    summary = layout.summary_run(findings)
    key, before = summary.key, logged.get(summary.key)
    # Without a new name it keeps the one that it was given, under this question or another.
    summaries = [run for run in (before, *logged.values()) if run and run.data.tags[KIND_TAG] == "summary"]
    given = name or next(filter(None, (run.data.tags.get(NAME_TAG) for run in summaries)), None)
    renamed = {NAME_TAG: name} if name else {}
    is_old = before is not None and SUMMARY_TAG not in before.data.tags

    # Started first and ended last, so that a finished summary run stands for a whole comparison.
    tags = {SUMMARY_TAG: key} | ({NAME_TAG: given} if given else {})
    run_id = before.info.run_id if before else writer.start(summary, tags, given or summary.name)
    if before:
        writer.amend(before, summary, tags, (renamed | {"mlflow.runName": name}) if name else {})
    ways = views.Links(store, experiment_id, views.save(client, experiment_id, key, findings))
    links = ways.to_comparison(run_id, summary.tags | tags)
    menu = _write_menu(links | {"runs": ways.to_rows(key)})
    tags |= {NAME_TAG: given or document.write_title(findings)[:250], _DESCRIPTION_TAG: menu}
    # The best goes last, so that even MLflow's plain list, with the newest first, is in order.
    for run in reversed(list(layout.method_runs(findings))):
        # A run that was logged without its test takes that of a summary which was logged so too.
        if run.key in logged and logged[run.key].data.tags.get(SUMMARY_TAG, key if is_old else None) != key:
            run = layout.retest_run(run, key)
        if run.key in logged:
            writer.amend(logged[run.key], run, tags, renamed)
        else:
            client.set_terminated(writer.start(run, tags, run.name))
    if not before:
        client.set_tag(run_id, _DESCRIPTION_TAG, f"{menu}\n\n{_write_points(findings)}")
        for file in folders.FILES:
            client.log_artifact(run_id, str(folder / file))
        for path in folders.list_figure_files(folder):
            client.log_artifact(run_id, str(path), "figures")
        client.set_terminated(run_id)
    return links


def download(store: Store, run_id: str, into: Path) -> Path:
    """The stored results of the comparison that a run belongs to."""
    with store.client(patient=True) as client:
        run: Any = client.get_run(run_id)
        if run.data.tags.get(KIND_TAG) != "summary":
            query = (
                f"tags.`{COMPARISON_TAG}` = '{run.data.tags.get(COMPARISON_TAG)}' "
                f"and tags.`{KIND_TAG}` = 'summary'"
            )
            own = run.data.tags.get(SUMMARY_TAG)
            summaries = _search(client, run.info.experiment_id, query, "FINISHED")
            run = max(summaries, key=lambda one: one.data.tags.get(KEY_TAG) == own, default=None)
        if run is None:
            raise BadInput(
                f"The MLflow run {run_id} belongs to no benchkit comparison. Give the id of a summary run."
            )
        experiment, location = client.get_experiment(run.info.experiment_id), run.info.artifact_uri
        moved = experiments.moved_location(store, experiment, location)
        if moved != location and (folder := local_folder(moved)) and folder.is_dir():
            shutil.copytree(folder, into, dirs_exist_ok=True)
        else:
            client.download_artifacts(run.info.run_id, "", str(into))
    return into


def _search(client: "MlflowClient", experiment_id: str, query: str, status: str) -> Iterator[Any]:
    return read_pages(client.search_runs, [experiment_id], f"{query} and attributes.status = '{status}'")


def _drop_unfinished(client: "MlflowClient", experiment_id: str, owner: str) -> None:
    for run in list(_search(client, experiment_id, f"tags.`{OWNER_TAG}` = '{owner}'", "RUNNING")):
        # Half a comparison would mislead. The running run goes last, so that this too can be interrupted.
        same = f"tags.`{COMPARISON_TAG}` = '{run.data.tags[COMPARISON_TAG]}'"
        finished = [
            other
            for other in _search(client, experiment_id, same, "FINISHED")
            if other.data.tags.get(SUMMARY_TAG) == run.data.tags.get(SUMMARY_TAG)
        ]
        if not any(other.data.tags[KIND_TAG] == "summary" for other in finished):
            for other in finished:
                _delete(client, other.info.run_id)
        client.set_terminated(run.info.run_id, "KILLED")
        _delete(client, run.info.run_id)


def _delete(client: "MlflowClient", run_id: str) -> None:
    try:
        client.delete_run(run_id)
    except Exception as error:
        if not is_forbidden(error):
            raise
        client.set_terminated(run_id, "KILLED")  # a user may be allowed to log and not to delete


def _write_menu(links: dict[str, str]) -> str:
    return " · ".join(f"[{name.capitalize()}]({link[link.index('#/') :]})" for name, link in links.items())


def _write_points(findings: Findings) -> str:
    verdict = markdown.points(write_verdict(findings))
    if len(verdict) > _LONGEST_VERDICT:
        return verdict[:_LONGEST_VERDICT].rpartition("\n")[0] + "\n- The report has the rest."
    return verdict

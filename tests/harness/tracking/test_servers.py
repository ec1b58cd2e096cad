"""A real MLflow server with logins, on loopback, and a proxy before it that limits and pages."""

import http.client
import json
import re
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from benchkit import BadInput

pytestmark = pytest.mark.slow

PASSWORD = "a-long-test-password"
SETTINGS = f"""[mlflow]
default_permission = READ
database_uri = sqlite:///users.db
admin_username = admin
admin_password = {PASSWORD}
auth_cache_ttl_seconds = 600
"""


def log_in(patch, user, password=PASSWORD):
    patch.setenv("MLFLOW_TRACKING_USERNAME", user)
    patch.setenv("MLFLOW_TRACKING_PASSWORD", password)


def runs_of(uri, experiment):
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    found = client.search_runs([client.get_experiment_by_name(experiment).experiment_id], run_view_type=3)
    return sorted((run.data.tags["benchkit.kind"], run.info.status) for run in found)


@pytest.fixture(scope="module")
def server(module_shell):
    from mlflow.server.auth.client import AuthServiceClient

    shell, port = module_shell, module_shell.free_port()
    (shell.folder / "auth.ini").write_text(SETTINGS)
    process = shell.start(
        "server --app-name basic-auth --backend-store-uri sqlite:///server.db --workers 1 "
        f"--host 127.0.0.1 --port {port}",
        program=["mlflow"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={
            "MLFLOW_AUTH_CONFIG_PATH": str(shell.folder / "auth.ini"),
            "MLFLOW_FLASK_SERVER_SECRET_KEY": "only-for-this-test",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        },
    )
    shell.wait_for(lambda: shell.listens(port) or process.poll() is not None)
    assert process.poll() is None
    uri = f"http://127.0.0.1:{port}"
    with pytest.MonkeyPatch.context() as patch:
        log_in(patch, "admin")
        for user in ("owner", "guest"):
            AuthServiceClient(uri).create_user(user, PASSWORD)
    return uri


class Proxy(BaseHTTPRequestHandler):
    """Answers 429 if `server.limits`, hangs up if `server.is_down`, and cuts searches to pages of one."""

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if "Transfer-Encoding" in self.headers:  # an empty file comes as one last chunk
            assert self.rfile.read(5) == b"0\r\n\r\n"
            del self.headers["Transfer-Encoding"]
        if self.server.is_down():
            return
        self.server.arrivals.append(time.monotonic())
        if self.server.limits(self):
            status, content, headers = 429, b"Slow down", {"Retry-After": "1"}
        else:
            if self.path.endswith("/search"):
                body = json.dumps(json.loads(body) | {"max_results": 1}).encode()
            behind = http.client.HTTPConnection(self.server.behind)
            behind.request(self.command, self.path, body, dict(self.headers) | {"Content-Length": len(body)})
            reply = behind.getresponse()
            status, content, headers = reply.status, reply.read(), {}
            behind.close()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = forward

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(server, monkeypatch):
    log_in(monkeypatch, "owner")
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.behind, proxy.arrivals, proxy.limits = server.removeprefix("http://"), [], lambda request: False
        proxy.is_down = lambda: False
        proxy.uri = f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield proxy
        proxy.shutdown()


@pytest.mark.parametrize("password", [None, "a-wrong-password"])
def test_a_missing_or_wrong_login_names_the_variables(password, server, compare, cli, monkeypatch):
    if password:
        log_in(monkeypatch, "owner", password)
    with pytest.raises(BadInput) as refusal:
        compare("mean", track=True, tracking_uri=server)
    others = [cli.run(f"{words} --tracking-uri {server}", 2).stderr for words in (f"report {'0' * 32}", "ui")]
    for text in [str(refusal.value), *others]:
        assert "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD" in text
        assert "Check" not in text and "a-wrong-password" not in text


def test_a_user_who_may_only_read_is_told_before_fitting(server, compare, cli, monkeypatch, get_run_id):
    from mlflow import MlflowClient

    log_in(monkeypatch, "owner")
    logged = compare("mean", track=True, tracking_uri=server, out="owners", cache=False)
    tags = MlflowClient(server).get_experiment_by_name("benchkit").tags
    assert tags and all(key.startswith("mlflow.") for key in tags)  # the probe left nothing
    log_in(monkeypatch, "guest")
    with pytest.raises(BadInput, match=r"permission.*--experiment"):
        compare("keeper", track=True, tracking_uri=server)
    assert not (cli.folder / "benchkit-runs/cache").exists()
    assert "with --experiment" in cli.run(f"report owners --track --tracking-uri {server}", 1).stderr
    assert runs_of(server, "benchkit") == [("method", "FINISHED"), ("summary", "FINISHED")]

    cli.run(f"report {get_run_id(logged)} --tracking-uri {server}")
    assert compare("keeper", track=True, tracking_uri=server, experiment="the guest's").links


def test_a_user_who_may_log_and_not_delete_gets_past_a_half_logged_comparison(server, compare, monkeypatch):
    from mlflow import MlflowClient
    from mlflow.server.auth.client import AuthServiceClient

    log_in(monkeypatch, "admin")
    experiment = MlflowClient(server).create_experiment("shared")
    AuthServiceClient(server).grant_user_permission("guest", "experiment", experiment, "EDIT")
    log_in(monkeypatch, "guest")
    options = {"track": True, "tracking_uri": server, "experiment": "shared"}
    with monkeypatch.context() as patch:
        patch.setattr(MlflowClient, "log_artifact", None)
        assert compare("mean", **options).tracking_error
    assert compare("mean", **options).tracking_error is None
    assert [status for _, status in runs_of(server, "shared")] == ["FINISHED", "KILLED"] * 2


def test_a_rate_limit_is_waited_out(proxy, server, compare, cli, get_run_id):
    uploads = []

    def limits(request):
        if request.command == "PUT" and request.path.endswith("trials.csv"):
            uploads.append(request.path)
            return len(uploads) < 3
        return len(proxy.arrivals) <= 3

    proxy.limits = limits
    results = compare("mean", track=True, tracking_uri=proxy.uri, experiment="limited", out="out")
    assert proxy.arrivals[1] - proxy.arrivals[0] >= 1 and len(uploads) == 3
    assert runs_of(server, "limited") == [("method", "FINISHED"), ("summary", "FINISHED")]
    cli.run(f"report {get_run_id(results)} --tracking-uri {server} --out again")
    assert cli.rows("again") == cli.rows()


def test_a_server_that_dies_mid_run_loses_nothing_and_leaks_no_password(proxy, server, cli, monkeypatch):
    for name in ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD"):
        monkeypatch.delenv(name)
    where = f"--tracking-uri {proxy.uri.replace('//', f'//owner:{PASSWORD}@')} --experiment outage"
    proxy.is_down = (cli.folder / "out/summary.json").exists
    failed = cli.run(cli.toy(f"--methods keeper,mean {where}", track=True), 1)
    assert json.loads(failed.stdout)["trials"]["failed"] == 0
    assert "benchkit report out --track --experiment outage" in failed.stderr

    proxy.is_down = lambda: False
    logged = [cli.run(f"report out --track {where}") for _ in range(2)]
    assert logged[0].stdout == logged[1].stdout
    run_id = re.search(rf"{proxy.uri}/#/experiments/\d+/runs/(\w+)", logged[0].stdout).group(1)
    cli.run(f"report {run_id} --out fetched {where}")
    assert cli.rows("fetched") == cli.rows()
    assert PASSWORD not in "".join(result.stdout + result.stderr for result in (failed, *logged))
    assert not any(PASSWORD.encode() in path.read_bytes() for path in cli.folder.rglob("*") if path.is_file())
    log_in(monkeypatch, "owner")
    assert runs_of(server, "outage") == [("method", "FINISHED")] * 2 + [("summary", "FINISHED")]


@pytest.mark.parametrize("retries", [0, 2])
def test_the_users_number_of_retries_stands(retries, proxy, compare, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", str(retries))
    proxy.limits = lambda request: True
    with pytest.raises(BadInput, match=r"too many requests.*MLFLOW_HTTP_REQUEST_MAX_RETRIES"):
        compare("mean", track=True, tracking_uri=proxy.uri)
    assert len(proxy.arrivals) == retries + 1


def test_paged_replies_are_followed(proxy, server, compare, cli):
    from mlflow import MlflowClient

    where = ["--tracking-uri", proxy.uri, "--experiment", "paged"]
    results = compare("mean,keeper", track=True, tracking_uri=proxy.uri, experiment="paged")
    MlflowClient(server).create_experiment("made later")
    cli.run(["report", results.folder, "--track", *where])
    assert len(runs_of(server, "paged")) == 3
    for options in (where, where[:2]):
        assert results.links["report"] in cli.run(["ui", *options]).stdout

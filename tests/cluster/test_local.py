"""`platform cluster`, as a user runs it: by path, with no environment activated."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest
import requests

from lenstune.cluster.local.ports import free_port
from lenstune.cluster.local.processes import ProcessIdentity
from lenstune.cluster.local.record import ServiceRecord
from lenstune.errors import UserError
from lenstune.storage.workspace import Workspace
from lenstune.tracking.store import check_store, experiment_id, open_store
from lenstune.workflows.cluster import cluster_status, start_cluster, stop_cluster

BIN = Path(sys.executable).parent

JOB = """#!/usr/bin/env python
import json, os, sys, time
from pathlib import Path
from lenstune.cluster.capacity import find_capacity

if "--wait" in sys.argv:
    Path("waiting").write_text(str(os.getpid()))
    time.sleep(600)
seen = dict(os.environ, prefix=sys.prefix, cpus=find_capacity(gpu=False).cpus)
print("the job's own words")
Path("seen.json").write_text(json.dumps(seen))
"""

# As in a notebook, whose kernel Ray would end soon after the cluster that it had joined.
JOIN_AND_STOP = """
from lenstune.cli.app import app
from lenstune.cluster.connection import connect, is_connected

connect()
app(["cluster", "stop"], standalone_mode=False)
print(is_connected())
"""
STOPPED_AND_LEFT = "Stopped the cluster.\nFalse\n"

get = build_opener(ProxyHandler({})).open


class User:
    def __init__(self, folder):
        self.folder = folder
        self.ray_port, self.mlflow_port = free_port(), free_port()
        self.start = ["start", f"--ray-port={self.ray_port}", f"--mlflow-port={self.mlflow_port}"]
        # Short, because Ray's sockets lie beneath it and their paths are limited to 107 bytes.
        self.ray_folder = tempfile.mkdtemp(dir="/tmp")
        unset = ("RAY_", "MLFLOW_", "LENSTUNE_", "UV_", "PYTHONUNBUFFERED")
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(unset)}
        self.environment |= {"PATH": os.defpath, "RAY_TMPDIR": self.ray_folder}

    def run(self, *command, **variables):
        # To a file, since strace stays behind with the cluster and would hold a pipe open.
        with tempfile.TemporaryFile("w+") as output:
            status = subprocess.call(
                command,
                cwd=self.folder,
                env=self.environment | variables,
                stdout=output,
                stderr=output,
                timeout=240,
            )
            output.seek(0)
            return status, output.read()

    def cluster(self, *arguments, prefix=(), **variables):
        return self.run(*prefix, BIN / "platform", "cluster", *arguments, **variables)

    @property
    def workspace(self):
        return Workspace(self.folder.resolve() / "lenstune-home")

    @property
    def token(self):
        return re.search(rf"127.0.0.1:{self.mlflow_port}/#token=(\w+)\n", self.greeting)[1]

    def ask_mlflow(self, path, body=None, **headers):
        with requests.Session() as session:
            session.trust_env = False
            url = f"http://127.0.0.1:{self.mlflow_port}{path}"
            return session.request("POST" if body else "GET", url, json=body, headers=headers)

    def service(self, name):
        record = json.loads((self.folder / f"lenstune-home/cluster/{name}.json").read_text())
        return psutil.Process(record["process"]["pid"])

    def processes(self):
        def is_ours(process):
            return (process.info["environ"] or {}).get("RAY_TMPDIR") == self.ray_folder

        found = filter(is_ours, psutil.process_iter(["environ", "name"]))
        return [process for process in found if process.info["name"] != "strace"]

    def leave(self):
        self.cluster("stop")
        shutil.rmtree(self.ray_folder, ignore_errors=True)


@pytest.fixture
def newcomer(tmp_path):
    user = User(tmp_path)
    yield user
    user.leave()


def test_status_and_stop_with_no_cluster_change_nothing(newcomer):
    status, output = newcomer.cluster("status")
    assert (status, output.count("stopped")) == (3, 2)
    assert newcomer.cluster("stop")[0] == 0
    assert list(newcomer.folder.iterdir()) == []


def test_a_cluster_on_another_login_node_is_neither_dead_nor_forgotten():
    workspace, unseen = Workspace.at(), ProcessIdentity(pid=1, created=0)
    record = ServiceRecord(family="0123abcd", process=unseen, port=8265, host="another-login")
    record.save(workspace, "ray")
    assert cluster_status().services["ray"].state == "elsewhere"
    for command in (start_cluster, stop_cluster):
        with pytest.raises(UserError, match="was started on another-login"):
            command()
    assert ServiceRecord.find(workspace, "ray") == record

    record.changed({"host": socket.gethostname()}).save(workspace, "ray")
    assert cluster_status().services["ray"].state == "dead"
    assert stop_cluster()


def test_a_busy_port_names_the_option_to_change(newcomer):
    with socket.create_server(("127.0.0.1", newcomer.mlflow_port)):
        assert newcomer.cluster(*newcomer.start) == (
            1,
            f"error: Cannot listen on port {newcomer.mlflow_port}: address already in use. "
            "Choose another with --mlflow-port.\n",
        )
    assert newcomer.processes() == []


@pytest.mark.deployment
def test_a_failed_start_leaves_nothing_running(newcomer):
    status, output = newcomer.cluster(*newcomer.start, RAY_OVERRIDE_RESOURCES="not json")
    assert status == 1
    assert output.startswith("error: The Ray dashboard did not start")
    assert newcomer.processes() == []
    assert newcomer.cluster("status")[0] == 3


@pytest.mark.deployment
class TestStartedCluster:
    """These share one cluster, and the last one ends it."""

    @pytest.fixture(scope="class")
    @staticmethod
    def user(tmp_path_factory, trace):
        user = User(tmp_path_factory.mktemp("checkout"))
        job = user.folder / "jobs" / "tune_adda.py"
        job.parent.mkdir()
        job.write_text(JOB)
        job.chmod(0o755)
        try:
            status, user.greeting = user.cluster(*user.start, prefix=trace.prefix)
            assert status == 0, user.greeting
            yield user
        finally:
            user.leave()

    def test_the_printed_command_works_at_once(self, user):
        assert "Next: ray job submit jobs/tune_adda.py\n" in user.greeting
        status, output = user.run(BIN / "ray", "job", "submit", "jobs/tune_adda.py")
        assert status == 0, output
        seen = json.loads((user.folder / "seen.json").read_text())
        assert seen["prefix"] == sys.prefix
        assert seen["LENSTUNE_HOME"] == str(user.folder.resolve() / "lenstune-home")
        assert seen["HOME"] == os.environ["HOME"]
        assert seen["PYTHONUNBUFFERED"] == "1"
        assert seen["cpus"] >= 1

    def test_a_new_cluster_lists_no_failed_job(self, user):
        status, output = user.run(BIN / "ray", "list", "jobs")
        assert status == 0, output
        assert re.search("start-check.*SUCCEEDED", output)
        assert "FAILED" not in output

    def test_the_ui_answers_and_ray_wants_its_token(self, user):
        ray, mlflow = (f"http://127.0.0.1:{port}" for port in (user.ray_port, user.mlflow_port))
        assert ray in user.greeting
        assert mlflow in user.greeting
        assert b"<title>MLflow</title>" in get(mlflow).read()
        with pytest.raises(HTTPError, match="401"):
            get(f"{ray}/api/jobs/")

    def test_only_the_holder_of_the_printed_link_reads_or_deletes_runs(self, user):
        client = open_store(user.workspace)
        run = client.create_run(experiment_id(client, user.workspace, "arcs")).info.run_id
        client.log_text(run, "a ring", "note.txt")
        asks = [
            (f"/api/2.0/mlflow/runs/get?run_id={run}", None),
            (f"/get-artifact?run_uuid={run}&path=note.txt", None),
            ("/graphql", {"query": "{ __typename }"}),
            ("/ajax-api/2.0/mlflow/runs/delete", {"run_id": run}),
        ]
        for headers in ({}, {"Authorization": "Bearer "}, {"Authorization": "Bearer wröng"}):
            assert [user.ask_mlflow(*ask, **headers).status_code for ask in asks] == [401] * 4
        assert user.ask_mlflow(f"/static-files/..%2F{asks[0][0][1:]}").status_code == 404
        assert client.get_run(run).info.lifecycle_stage == "active"

        answers = [user.ask_mlflow(*ask, Authorization=f"Bearer {user.token}") for ask in asks]
        assert [answer.status_code for answer in answers] == [200] * 4
        assert answers[1].text == "a ring"
        assert client.get_run(run).info.lifecycle_stage == "deleted"

    def test_the_token_is_in_one_private_file_and_in_no_command_line(self, user):
        files = [path for path in user.folder.rglob("*") if path.is_file()]
        (holder,) = [path for path in files if user.token.encode() in path.read_bytes()]
        assert holder.stat().st_mode & 0o077 == 0
        assert user.token not in user.ask_mlflow("/").text
        assert user.token not in str([process.cmdline() for process in user.processes()])

    def test_the_logs_of_jobs_are_closed_to_other_users(self, user):
        logs = list(Path(user.ray_folder).rglob("job-driver-*.log"))
        assert any("the job's own words" in log.read_text() for log in logs)
        folders = {Path(user.ray_folder, log.relative_to(user.ray_folder).parts[0]) for log in logs}
        assert [folder.stat().st_mode & 0o077 for folder in folders] == [0]

    def test_a_client_sends_the_token_to_its_own_workspace_s_ui_alone(self, user, monkeypatch):
        monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{user.ray_port}")
        open_store(user.workspace)
        assert os.environ["MLFLOW_TRACKING_TOKEN"] == ""

        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{user.mlflow_port}")
        with pytest.raises(UserError, match="MLFLOW_TRACKING_TOKEN"):
            check_store(Workspace.at())
        client = open_store(user.workspace)
        run = client.create_run(experiment_id(client, user.workspace, "rings")).info.run_id
        client.log_text(run, "an arc", "note.txt")
        assert next(user.workspace.artifacts.rglob(f"{run}/**/note.txt")).read_text() == "an arc"

    def test_everything_listens_on_loopback(self, user, listening_hosts):
        assert listening_hosts(user.processes()) == {"127.0.0.1"}

    @pytest.mark.usefixtures("user")
    def test_nothing_calls_another_host(self, trace):
        trace.check_only_loopback()

    def test_a_command_in_the_workspace_joins_the_cluster(self, user):
        program = (
            "from lenstune.cluster.connection import connect; connect(); import ray;"
            "print(ray.get_runtime_context().gcs_address)"
        )
        record = json.loads((user.folder / "lenstune-home/cluster/ray.json").read_text())
        assert user.run(sys.executable, "-c", program) == (0, record["ray_address"] + "\n")

    def test_starting_again_restarts_only_what_has_died(self, user):
        head = user.service("ray")
        status, output = user.cluster(*user.start)
        assert (status, output.splitlines()[0]) == (0, "The cluster is already running.")

        user.service("mlflow").kill()
        status, output = user.cluster("status")
        assert (status, output.count("running"), output.count("dead")) == (1, 1, 1)
        assert user.cluster(*user.start)[0] == 0
        status, output = user.cluster("status")
        assert (status, user.token in output) == (0, True)
        assert user.service("ray") == head

    def test_stop_ends_running_jobs_and_spares_the_rest(self, user, eventually, survivors):
        user.run(BIN / "ray", "job", "submit", "--no-wait", "--", "jobs/tune_adda.py", "--wait")
        waiting = user.folder / "waiting"
        job = psutil.Process(int(eventually(lambda: waiting.exists() and waiting.read_text())))
        ours = [job, *user.service("ray").children(recursive=True), *user.processes()]
        with subprocess.Popen(["raylet", "60"], executable="sleep") as bystander:
            assert user.run(sys.executable, "-c", JOIN_AND_STOP) == (0, STOPPED_AND_LEFT)
            assert bystander.poll() is None
            bystander.kill()
        assert survivors(ours) == []
        assert user.cluster("status")[0] == 3
        assert not Path(user.ray_folder, "ray", "ray_current_cluster").exists()

import ipaddress
import os
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

# Two test processes share the cores, and an idle thread of torch's would spin on one.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """No test touches the user's own workspace, tracking server or cluster."""
    monkeypatch.setenv("LENSTUNE_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.delenv("LENSTUNE_GPU_SHARE", raising=False)
    monkeypatch.delenv("LENSTUNE_FEEDERS", raising=False)
    monkeypatch.setenv("LENSTUNE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("LENSTUNE_REAL_DATA")):
        pytest.skip("LENSTUNE_REAL_DATA does not name a folder of real survey data")
    return Path(folder).resolve()


class Trace:
    """Records every `connect` of a command and its descendants, where strace is installed."""

    def __init__(self, path):
        self.path = path
        # -DD detaches strace, so that the command keeps its pid and its parent.
        options = ["-DD", "-f", "--seccomp-bpf", "-qq", "-e", "trace=connect", "-e", "signal=none"]
        self.prefix = ["strace", *options, "-o", str(path)] if shutil.which("strace") else []

    def check_only_loopback(self):
        if not self.prefix:
            pytest.skip("strace is not installed")
        text = self.path.read_text()
        hosts = re.findall(r'(?:inet_addr\(|AF_INET6, )"(?:::ffff:)?([^"]+)"', text)
        assert hosts
        assert {host for host in hosts if not ipaddress.ip_address(host).is_loopback} == set()
        assert "htons(53)" not in text


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return Trace(tmp_path_factory.mktemp("trace") / "connects")

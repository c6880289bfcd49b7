import ipaddress
import re
import shutil
import time

import psutil
import pytest


@pytest.fixture(scope="session")
def eventually():
    def wait(condition, seconds=30):
        deadline = time.monotonic() + seconds
        while not (value := condition()) and time.monotonic() < deadline:
            time.sleep(0.1)
        return value

    return wait


@pytest.fixture(scope="session")
def survivors():
    def still_running(processes):
        def runs(process):
            try:
                return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
            except psutil.NoSuchProcess:
                return False

        return [process for process in processes if runs(process)]

    return still_running


@pytest.fixture(scope="session")
def listening_hosts():
    def hosts(processes):
        pids = {process.pid for process in processes}
        return {
            link.laddr.ip.removeprefix("::ffff:")
            for link in psutil.net_connections("tcp")
            if link.pid in pids and link.status == psutil.CONN_LISTEN
        }

    return hosts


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

import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from lenstune.cluster.local.ports import free_port

DRIVER = """
import gc, sys
from lenstune.cluster.batches import map_batches
from lenstune.cluster.connection import connect
from lenstune.errors import UserError

connect()
thresholds = map_batches(lambda: lambda _: gc.get_threshold()[0], [0], seconds=1e6, description="")
print(gc.get_threshold()[0] < next(thresholds), flush=True)
thresholds.close()

def refuse(item):
    raise UserError("no such tile")

try:
    list(map_batches(lambda: refuse, range(8), seconds=1e6, description="Cutting"))
except UserError as error:
    print(error, flush=True)
try:
    list(map_batches(lambda: abs, range(8), seconds=1e6, description="Scoring", gpu=True))
except UserError as error:
    print(error, flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="module")
def killed_driver(tmp_path_factory, trace, listening_hosts):
    """What was seen of a program with a private Ray, up to its `kill -9`."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch, (home / "errors").open("w") as errors:
        patch.setenv("LENSTUNE_HOME", str(home))
        patch.setenv("LENSTUNE_WORKERS", "1")
        patch.setenv("LENSTUNE_GPU_SHARE", "0.5")
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        patch.delenv("RAY_ADDRESS", raising=False)
        command = [*trace.prefix, sys.executable, "-c", DRIVER]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, text=True
        ) as driver:
            try:
                collects_less, first_line, refusal = (driver.stdout.readline() for _ in range(3))
                processes = psutil.Process(driver.pid).children(recursive=True)
                hosts = listening_hosts([driver, *processes])
            finally:
                driver.kill()
    output = first_line + (home / "errors").read_text()
    return SimpleNamespace(
        output=output,
        refusal=refusal,
        processes=processes,
        hosts=hosts,
        collects_less=collects_less,
    )


def test_a_private_ray_prints_nothing_even_when_a_worker_fails(killed_driver):
    assert killed_driver.output == "no such tile\n"


def test_asking_for_a_gpu_that_no_node_has_is_an_error(killed_driver):
    assert killed_driver.refusal.startswith("No node of the Ray cluster has a core and a GPU.")


def test_a_worker_seeks_garbage_less_often_than_the_program_that_it_works_for(killed_driver):
    assert killed_driver.collects_less == "True\n"


def test_a_private_ray_listens_only_on_loopback(killed_driver):
    assert killed_driver.hosts == {"127.0.0.1"}


def test_a_private_ray_ends_with_its_killed_process(killed_driver, eventually, survivors):
    assert killed_driver.processes
    assert eventually(lambda: not survivors(killed_driver.processes))


@pytest.mark.usefixtures("killed_driver")
def test_a_private_ray_calls_no_other_host(trace):
    trace.check_only_loopback()


@pytest.mark.parametrize(
    ("address", "message"),
    [("127.0.0.1:{}", "Cannot join the Ray cluster"), ("http://127.0.0.1:{}", "names a dashboard")],
)
def test_an_address_that_cannot_work_is_refused_at_once(address, message, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", address.format(free_port()))
    program = "from lenstune.cluster.connection import connect; connect()"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    last_line = done.stderr.decode().splitlines()[-1]
    assert last_line.startswith("lenstune.errors.UserError")
    assert message in last_line

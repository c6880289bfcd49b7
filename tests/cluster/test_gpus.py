"""Two nodes with simulated GPUs, on which torch is really tried, and fails, unless a test says."""

import os
import socket
import subprocess
import sys

import pytest

from lenstune.cluster.batches import map_batches
from lenstune.cluster.capacity import find_capacity, find_trial_capacity
from lenstune.cluster.local.ports import LOOPBACK, free_port
from lenstune.cluster.search import run_on_ray
from lenstune.errors import UserError
from lenstune.searches.queue import TrialQueue
from lenstune.searches.records import Point, Trial
from lenstune.training.settings import TrainingSettings

from . import DEAD, WORKING

# The command refuses a second node while Ray is kept on loopback, so it alone is told otherwise.
RAY_START = """
import types
from ray.scripts import scripts
scripts.ray_constants = types.SimpleNamespace(**vars(scripts.ray_constants))
scripts.ray_constants.ENABLE_RAY_CLUSTER = True
scripts.start()
"""


@pytest.fixture(scope="module")
def ray(shared_ray):
    """As if its GPU had not been tried yet."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lenstune.cluster.gpus._WORKS", {})
        yield shared_ray


@pytest.fixture
def simulated_cards(monkeypatch):
    def faults(count):
        cards = os.environ["CUDA_VISIBLE_DEVICES"].split(",")[:count]
        return ["it is too old." if card == DEAD else None for card in cards]

    monkeypatch.setattr("lenstune.cluster.gpus.gpu_faults", faults)


def cards_of_trials(count):
    """The GPU that each trial sees, or -1."""

    def work(_):
        card = int(os.environ["CUDA_VISIBLE_DEVICES"] or -1)
        yield (Point(step=1, figures={"objective": card}),)

    values = {"role": "trial", "values": {}, "settings": TrainingSettings(steps=1)}
    waiting, seen = [Trial(name=f"trial-{n}", **values) for n in range(count)], []
    run_on_ray(TrialQueue(work, count, waiting.pop, seen.append))
    return [trial.curve[-1].figures["objective"] for trial in seen if trial.state == "complete"]


def cards_of_actors(count, monkeypatch):
    def card(_):
        return int(os.environ["CUDA_VISIBLE_DEVICES"] or -1)

    monkeypatch.setenv("LENSTUNE_WORKERS", str(count))
    return list(map_batches(lambda: card, range(count), seconds=1, description="", gpu=True))


@pytest.mark.usefixtures("ray")
def test_a_gpu_that_torch_cannot_use_leaves_a_trial_to_each_core_and_says_why(caplog, monkeypatch):
    capacity = find_trial_capacity()
    assert (capacity.places, capacity.share, capacity.feeders) == (2, 0, 0)
    assert find_capacity(gpu=True).places == 2
    (warning,) = caplog.messages
    assert warning.startswith(f"warning: The GPU of {socket.gethostname()} is passed over: ")
    assert "torch" in warning or "Apple" in warning
    assert "torch failed" not in warning

    monkeypatch.setenv("LENSTUNE_GPU_SHARE", "0.5")
    with pytest.raises(UserError, match="No node of the Ray cluster has a core and a GPU"):
        find_capacity(gpu=True)


@pytest.mark.usefixtures("ray")
def test_a_trial_that_is_given_no_gpu_sees_none():
    assert cards_of_trials(1) == [-1]


@pytest.mark.deployment
@pytest.mark.usefixtures("simulated_cards")
def test_work_goes_only_to_the_node_whose_gpu_works(ray, monkeypatch, eventually):
    command = [sys.executable, "-c", RAY_START, "--block", "--num-cpus=1"]
    command += [f"--address={ray.get_runtime_context().gcs_address}", "--num-gpus=1"]
    command += [f"--node-ip-address={LOOPBACK}", f"--dashboard-agent-listen-port={free_port()}"]
    command += ["--object-store-memory=100000000", "--min-worker-port=0", "--max-worker-port=0"]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": WORKING}
    with subprocess.Popen(command, env=environment) as node:
        try:
            assert eventually(lambda: node.poll() or ray.cluster_resources()["GPU"] == 2, 120)
            assert node.poll() is None
            assert find_trial_capacity().places == 1
            assert cards_of_trials(2) == cards_of_actors(1, monkeypatch) * 2 == [int(WORKING)] * 2
            # The other node's cores work too, and see no GPU.
            assert set(cards_of_actors(3, monkeypatch)) <= {int(WORKING), -1}
        finally:
            node.terminate()
    assert eventually(lambda: sum(each["Alive"] for each in ray.nodes()) == 1, 120)


@pytest.mark.usefixtures("simulated_cards")
def test_a_ray_that_lenstune_starts_gets_only_the_cards_that_work(caplog, monkeypatch):
    from lenstune.cluster.local.ray_service import head_environment
    from lenstune.storage.workspace import Workspace

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", f"97,{DEAD},{WORKING}")
    assert head_environment(Workspace.at())["CUDA_VISIBLE_DEVICES"] == f"97,{WORKING}"
    assert caplog.messages == [f"warning: GPU {DEAD} is passed over: it is too old."]

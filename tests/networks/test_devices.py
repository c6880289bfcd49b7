import subprocess
import sys

import pytest
import torch

from lenstune.networks.devices import default_device, device_name, exact_float32, gpu_fault

# As with a V100 and a torch that has no code for it: CUDA is "available", and no kernel runs.
DEAD_CARD = """
import numpy as np, torch
from lenstune.networks.model import Model, ModelCard
from lenstune.stamps.grid import Grid

torch.cuda.is_available, torch.cuda.device_count = lambda: True, lambda: 1
grid = Grid(size=32, bands=("r",), pixel_scale=0.2)
card = ModelCard(task="custom", classes=("a", "b"), grid=grid)
for _ in range(2):
    model = Model.untrained(card)
    print(model.device, model.predict(np.random.default_rng(0).random((3, 1, 32, 32))).shape)
"""


def test_a_model_passes_over_an_available_gpu_whose_kernels_fail_and_says_so_once(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    done = subprocess.run([sys.executable, "-c", DEAD_CARD], capture_output=True, text=True)
    assert done.stdout == "cpu (3, 2)\n" * 2, done.stderr
    assert done.stderr.count("warning: GPU 0 is passed over: ") == 1


@pytest.fixture
def cards(monkeypatch):
    """Simulated GPUs, each of which gives CUDA's own error, or else computes on the CPU."""
    ones, errors = torch.ones, []

    def on_card(*shape, device):
        if error := errors[device.index]:
            raise RuntimeError(f"{error}\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")
        return ones(*shape)

    monkeypatch.setattr(torch, "ones", on_card)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "is_built", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(errors))
    monkeypatch.setattr(torch.cuda, "set_device", lambda index: None)
    return errors


NO_CODE = "CUDA error: no kernel image is available for execution on the device"
OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 11040)"


@pytest.mark.parametrize(
    ("errors", "device", "passed_over"),
    [
        ([], "cpu", 0),
        ([None, NO_CODE], "cuda:0", 0),
        ([NO_CODE, None], "cuda:1", 1),
        ([OLD_DRIVER, OLD_DRIVER], "cpu", 2),
        (["CUDA error: out of memory"], "cuda:0", 0),
        (["CUDA error: CUDA-capable device(s) is/are busy or unavailable"], "cuda:0", 0),
    ],
)
def test_the_device_is_the_first_gpu_that_works(cards, caplog, errors, device, passed_over):
    cards += errors
    assert str(default_device.__wrapped__()) == device
    assert len(caplog.messages) == passed_over
    assert all(f"({error})" in said for error, said in zip(errors, caplog.messages, strict=False))


@pytest.mark.usefixtures("cards")
def test_apple_silicon_and_a_build_with_no_cuda_are_named(monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    assert "built without CUDA" in gpu_fault(0)
    monkeypatch.setattr(torch.backends.mps, "is_built", lambda: True)
    assert "Apple" in gpu_fault(0)


def test_the_cpu_has_its_plain_name():
    assert device_name(torch.device("cpu")) == "cpu"


def test_a_gpu_scores_without_tf32_and_torchs_settings_come_back():
    kinds = torch.backends.cudnn.conv, torch.backends.cuda.matmul
    before = [kind.fp32_precision for kind in kinds]
    assert "tf32" in before
    with exact_float32(torch.device("cuda")):
        assert [kind.fp32_precision for kind in kinds] == ["ieee", "ieee"]
    assert [kind.fp32_precision for kind in kinds] == before

"""`benchmarks/gpu.py` is run where there is a GPU, so it must be known to work before that."""

import subprocess
import sys
from pathlib import Path

import gpu
import gpu_checks
import gpu_rates

WITHOUT_SERVICES = """
import runpy, sys
try:
    runpy.run_path("gpu.py", run_name="__main__")
finally:
    assert not {"ray", "mlflow"} & sys.modules.keys()
"""


def test_it_passes_with_no_ray_and_no_mlflow():
    options = ["--networks", "plain", "--methods", "adamatch", "refiner", "--presets"]
    command, folder = [sys.executable, "-c", WITHOUT_SERVICES, *options], Path(gpu.__file__).parent
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(f"| `{name}` |" in done.stdout for name in ("plain", "kids-r", "legacy-grz"))


def test_a_device_whose_weights_are_off_by_a_hundredth_fails(monkeypatch):
    def on_cpu(model, true=gpu_checks.on_cpu):
        for weights in (model := true(model)).network.parameters():
            weights.data *= 1.01
        return model

    monkeypatch.setattr(gpu_checks, "on_cpu", on_cpu)
    problem, _ = gpu.first_trial("adda", "smoke")
    found = gpu_checks.of_network([problem] * 2, "plain", ["supervised"])
    assert found.scoring > gpu_checks.SCORING
    assert found.training > gpu_checks.TRAINING


def test_it_times_training_and_scoring():
    trial = gpu.first_trial("adda", "smoke")
    rates = [*gpu_rates.training(*trial, seconds=0), *gpu_rates.scoring(*trial, seconds=0)]
    assert len(rates) == 5
    assert min(rates) > 0

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def output(user, trace):
    """Of the demo, run from a wheel outside the checkout, with every stage on Ray."""
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", user.folder]
    subprocess.run(build, cwd=CHECKOUT, check=True)
    (wheel,) = user.folder.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(site := user.folder / "site")
    where = user.run("python", "-c", "import lenstune; print(lenstune)", PYTHONPATH=str(site))
    assert str(site) in where
    assert list(site.glob("lenstune/ensemble/built_in/kids-r/members/*/weights.safetensors"))

    command = ["platform", "demo", "--preset", "smoke"]
    return user.run(*command, prefix=trace.prefix, PYTHONPATH=str(site), LENSTUNE_WORKERS="1")


@pytest.mark.deployment
def test_the_demo_scores_and_writes_its_gallery_from_a_wheel_on_ray(user, output, check_demo):
    check_demo(user.folder / "lenstune-demo", output)


@pytest.mark.deployment
@pytest.mark.usefixtures("output")
def test_the_demo_calls_no_other_host(trace):
    trace.check_only_loopback()


def test_help_imports_nothing_heavy(user):
    imports = user.run("python", "-X", "importtime", "-c", "import lenstune.cli.app")
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "torch", "astropy", "ray", "mlflow", "pydantic"}

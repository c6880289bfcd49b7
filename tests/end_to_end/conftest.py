import os
import signal
import subprocess
import sys
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import numpy as np
import pytest
from astropy.table import Table
from typer.testing import CliRunner

from lenstune.cli.app import app
from lenstune.storage.workspace import Workspace
from lenstune.tracking.store import open_store


@dataclass(frozen=True)
class User:
    """Types commands in a folder that has its own workspace."""

    folder: Path

    @property
    def workspace(self):
        return Workspace(self.folder / "home")

    @property
    def python_path(self):
        """Lets the user's own modules be imported."""
        return os.pathsep.join(filter(None, [str(self.folder), os.environ.get("PYTHONPATH")]))

    def start(self, *command, cwd=None, prefix=(), **changes):
        unset = ("RAY_", "MLFLOW_", "OMP_NUM_THREADS")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(unset)}
        return subprocess.Popen(
            [*prefix, Path(sys.executable).with_name(command[0]), *map(str, command[1:])],
            cwd=cwd or self.folder,
            env=inherited | {"LENSTUNE_HOME": str(self.workspace.root)} | changes,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            # A suite that runs in the background would pass on its deafness to Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def run(self, *command, succeeds=True, **options):
        with self.start(*command, **options) as process:
            try:
                output = process.communicate(timeout=900)[0]
            finally:
                process.kill()
        assert (process.returncode == 0) == succeeds, output
        assert "Traceback" not in output, output
        return output

    def run_here(self, *arguments):
        """`platform` in this process, which saves the seconds that its imports take."""
        with chdir(self.folder), patch.object(sys, "path", [str(self.folder), *sys.path]):
            runner = CliRunner(env={"LENSTUNE_HOME": str(self.workspace.root)})
            result = runner.invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    def runs(self, experiment):
        """MLflow's client, and the experiment's runs, deleted ones too."""
        client = open_store(self.workspace)
        number = client.get_experiment_by_name(experiment).experiment_id
        return client, client.search_runs([number], run_view_type=3)


@dataclass(frozen=True)
class SharedRay:
    ray: ModuleType

    @property
    def variables(self):
        """With these, a command joins it."""
        own = {name: value for name, value in os.environ.items() if name.startswith("RAY_")}
        return own | {"RAY_ADDRESS": self.ray.get_runtime_context().gcs_address}

    @contextmanager
    def running_trials(self):
        """Fails unless Tune has started a worker on it meanwhile."""
        actors = self.ray._private.state.actors
        before = actors().keys()
        yield
        new = [actor for name, actor in actors().items() if name not in before]
        assert "ImplicitFunc" in {actor["ActorClassName"].rpartition(".")[2] for actor in new}


@pytest.fixture(scope="session")
def new_user(tmp_path_factory):
    return lambda: User(tmp_path_factory.mktemp("user"))


@pytest.fixture(scope="module")
def user(new_user):
    return new_user()


@pytest.fixture(scope="module")
def shared_ray(simulated_ray, user):
    """It has one core, as each further worker would import torch again."""
    with simulated_ray(cpus=1, gpus=0, PYTHONPATH=user.python_path) as ray:
        yield SharedRay(ray)


@pytest.fixture(scope="session")
def check_demo():
    """Of the demo's folder, against what it printed."""

    def check(demo, output):
        scores, truth = Table.read(demo / "scores.fits"), Table.read(demo / "survey/catalogue.fits")
        assert sorted(scores["ID"]) == sorted(truth["ID"])
        assert list(scores["rank"]) == list(range(1, len(truth) + 1))
        assert (np.diff(scores["score"]) <= 0).all()
        lenses, others = (np.array(scores["score"][scores["is_lens"] == k]) for k in (1, 0))
        assert f"AUC {(lenses[:, None] > others).mean():.3f}" in output
        assert str(scores["ID"][0]) in (demo / "report/index.html").read_text()
        assert (demo / "ensemble/ensemble.json").is_file()

    return check

import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """No test touches the user's own workspace, tracking server or cluster."""
    monkeypatch.setenv("LENSTUNE_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    return tmp_path / "home"


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("LENSTUNE_REAL_DATA")):
        pytest.skip("LENSTUNE_REAL_DATA does not name a folder of real survey data")
    return Path(folder).resolve()

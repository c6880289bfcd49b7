import pytest


@pytest.fixture(autouse=True)
def one_workspace(workspace, monkeypatch, tmp_path_factory):
    """A new MLflow database takes seconds, so these tests share one."""
    monkeypatch.setenv("LENSTUNE_HOME", str(tmp_path_factory.getbasetemp() / "scoring-home"))

"""What `platform cluster start` notes in the workspace about the cluster that it began."""

from pathlib import Path
from typing import ClassVar, Self

from lenstune.cluster.processes import ProcessIdentity
from lenstune.settings import Card
from lenstune.workspace import Workspace

__all__ = ["ClusterRecord", "started_address"]


class ClusterRecord(Card):
    KIND: ClassVar[str] = "a cluster's folder"

    ray_address: str
    head: ProcessIdentity

    @staticmethod
    def path(workspace: Workspace) -> Path:
        return workspace.cluster / "cluster.json"

    @classmethod
    def find(cls, workspace: Workspace) -> Self | None:
        path = cls.path(workspace)
        return cls.read(path) if path.exists() else None


def started_address(workspace: Workspace) -> str | None:
    """The address for `ray.init` of the workspace's cluster, if that is alive."""
    record = ClusterRecord.find(workspace)
    return record.ray_address if record and record.head.find() else None

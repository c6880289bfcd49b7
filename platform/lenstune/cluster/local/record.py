"""What `platform cluster start` notes in the workspace about the services that it began."""

from pathlib import Path
from socket import gethostname
from typing import ClassVar, Literal, Self

from lenstune.cluster.local.ports import LOOPBACK
from lenstune.cluster.local.processes import ProcessIdentity
from lenstune.settings import Card
from lenstune.storage.outputs import write_text
from lenstune.storage.workspace import Workspace

__all__ = ["ServiceName", "ServiceRecord", "started_address"]

ServiceName = Literal["ray", "mlflow"]


class ServiceRecord(Card):
    KIND: ClassVar[str] = "a cluster's folder"

    family: str
    """The mark that all of the service's processes carry."""
    process: ProcessIdentity
    port: int
    ray_address: str | None = None
    host: str | None = None

    def is_elsewhere(self) -> bool:
        """Login nodes share a workspace, and none can see another's processes.

        A laptop's name can change with its network, so a process that is found here is ours.
        """
        return self.host not in (None, gethostname()) and self.process.find() is None

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    @staticmethod
    def path(workspace: Workspace, name: ServiceName) -> Path:
        return workspace.cluster / f"{name}.json"

    @classmethod
    def find(cls, workspace: Workspace, name: ServiceName) -> Self | None:
        path = cls.path(workspace, name)
        return cls.read(path) if path.exists() else None

    def save(self, workspace: Workspace, name: ServiceName) -> None:
        write_text(self.path(workspace, name), self.as_json())


def started_address(workspace: Workspace) -> str | None:
    """The address for `ray.init` of the workspace's cluster, if that is alive."""
    record = ServiceRecord.find(workspace, "ray")
    return record.ray_address if record and record.process.find() else None

"""Where a pool's actors sit: one on every core, and as many as fit with a share of a GPU."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ray

from lenstune.cluster.capacity import asked_gpu_share, find_capacity
from lenstune.cluster.gpus import with_working_gpus
from lenstune.storage.workspace import Workspace

__all__ = ["Node", "Seat", "any_lost", "find_seats", "plan_seats"]

# Each actor keeps a copy of CUDA's kernels and of the networks in the GPU's memory.
MOST_ON_A_GPU = 8


@dataclass(frozen=True)
class Node:
    """`gpus` counts those that work."""

    id: str
    cores: int
    gpus: int


@dataclass(frozen=True)
class Seat:
    """An actor's shares of a core and of a GPU, and its node unless any will do."""

    core: float
    gpu: float = 0
    node: str | None = None

    @property
    def request(self) -> dict[str, Any]:
        """As Ray's options for an actor."""
        selector = {"ray.io/node-id": self.node} if self.node else {}
        return {"num_cpus": self.core, "num_gpus": self.gpu, "label_selector": selector}


def find_seats(gpu: bool, workers: int | None, most: int, workspace: Workspace) -> list[Seat]:
    """For that many `workers`, or else one a core, but for no more than `most`."""
    asked = asked_gpu_share() if gpu else 0
    # It waits for a node, and for one with a GPU only if the user has asked for a share.
    find_capacity(gpu=bool(asked), workspace=workspace)
    alive = [node for node in ray.nodes() if node["Alive"]]
    working = with_working_gpus(alive) if gpu else set()
    resources = {node["NodeID"]: node["Resources"] for node in alive}
    nodes = [
        Node(name, int(has.get("CPU", 0)), int(has["GPU"]) if name in working else 0)
        for name, has in resources.items()
    ]
    return plan_seats(nodes, min(workers or sum(node.cores for node in nodes), most), asked)


def plan_seats(nodes: Sequence[Node], count: int, asked: float = 0) -> list[Seat]:
    """Cutting takes the cores, so GPUs never set the `count`. `asked` is a share of one."""
    on_a_core = -(-count // max(1, sum(node.cores for node in nodes)))
    on_a_gpu, core = int(1 / asked + 1e-9) if asked else MOST_ON_A_GPU, _share(on_a_core)
    with_gpu, without = list[Seat](), list[Seat]()
    for node in nodes:
        room = node.cores * on_a_core
        if sharers := min(room, node.gpus * on_a_gpu, count - len(with_gpu)):
            with_gpu += [Seat(core, asked or _share(-(-sharers // node.gpus)), node.id)] * sharers
        without += [Seat(core, node=node.id)] * (room - sharers)
    # Left to Ray, an actor with no GPU could take the core that is meant for one with a GPU.
    return (with_gpu + without)[:count] if with_gpu else [Seat(core)] * count


def any_lost(seats: Sequence[Seat]) -> bool:
    """Whether one of them has no node left that could take it."""
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]
    alive = {node["NodeID"] for node in nodes}
    return not alive or any(seat.node and seat.node not in alive for seat in seats)


def _share(sharers: int) -> float:
    """Ray counts in ten-thousandths, and a fraction cannot span two nodes or two GPUs."""
    return int(10_000 / sharers) / 10_000

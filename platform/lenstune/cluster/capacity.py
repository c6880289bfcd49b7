"""How many trials or actors a cluster has room for, each with a core and its share of a GPU."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from time import monotonic, sleep

import ray
from ray.util import placement_group, remove_placement_group

from lenstune.cluster.connection import connect
from lenstune.cluster.gpus import node_selector, with_working_gpus
from lenstune.errors import UserError, log
from lenstune.storage.workspace import WorkspaceLike

__all__ = [
    "LOOK_EVERY",
    "Capacity",
    "asked_gpu_share",
    "find_capacity",
    "find_trial_capacity",
    "wait_for_capacity",
]

# Seconds between checks that some node can still take a worker.
LOOK_EVERY = 5
_MOST_FEEDERS = 8


@dataclass(frozen=True)
class Capacity:
    """`nodes` has the CPUs and working GPUs of those that can take a worker, busy or not.

    `share` is each worker's part of a GPU, and `asked` says that the user chose it. Each has as
    many more cores as `feeders`.
    """

    nodes: tuple[tuple[int, int], ...]
    share: float
    asked: bool
    feeders: int = 0

    @property
    def cpus(self) -> int:
        return sum(cpus for cpus, _ in self.nodes)

    @property
    def gpus(self) -> int:
        return sum(gpus for _, gpus in self.nodes) if self.share else 0

    @property
    def per_gpu(self) -> int:
        """A share cannot span two GPUs."""
        return int(1 / self.share + 1e-9)

    @property
    def places(self) -> int:
        return sum(map(self._places_on, self.nodes))

    @property
    def spare_cores(self) -> int:
        """Those that every worker could have beside its own, with none of them left out."""
        return min(node[0] // self._places_on(node) for node in self.nodes) - 1

    def now(self) -> "Capacity":
        """For the same kind of worker, on the nodes that are alive now."""
        return _capacity(bool(self.share), self.share, self.feeders)

    def _places_on(self, node: tuple[int, int]) -> int:
        cpus, gpus = node[0] // (1 + self.feeders), node[1]
        return min(cpus, gpus * self.per_gpu) if self.share else cpus


def find_trial_capacity(workspace: WorkspaceLike = None) -> Capacity:
    """On GPUs, the cores that would be idle become feeders, unless LENSTUNE_FEEDERS says."""
    if os.environ.get("LENSTUNE_FEEDERS", "").strip():
        feeders = int(_number("LENSTUNE_FEEDERS", 0, 256, "a number of cores"))
        return find_capacity(True, feeders, workspace)
    capacity = find_capacity(gpu=True, workspace=workspace)
    return replace(capacity, feeders=min(capacity.spare_cores, _MOST_FEEDERS))


def find_capacity(gpu: bool, feeders: int = 0, workspace: WorkspaceLike = None) -> Capacity:
    """Room for at least one worker, which with `gpu` takes a GPU if the cluster has any that works.

    Ray itself would wait for ever for what no node has. This waits LENSTUNE_WAIT seconds.
    """
    asked = asked_gpu_share() * gpu
    connect(workspace)
    return wait_for_capacity(lambda: _capacity(gpu, asked, feeders))


def asked_gpu_share() -> float:
    """Zero unless the user has chosen one."""
    return _number("LENSTUNE_GPU_SHARE", 0.01, 1, "a share of one GPU, from 0.01 to 1")


def wait_for_capacity(look: Callable[[], Capacity]) -> Capacity:
    """What `look` gives once a node can take a worker, which none may after one has been lost."""
    patience = _number("LENSTUNE_WAIT", 0, inf, "a number of seconds")
    capacity = look()
    cores = f"{1 + capacity.feeders} cores" if capacity.feeders else "a core"
    lacking = cores + " and a GPU" * bool(capacity.share)
    if not capacity.places and patience:
        log.warning("Waiting up to %g s for a node with %s.", patience, lacking)
        # An autoscaler adds a node for a group that is waiting to be placed.
        demand = placement_group(
            [{"CPU": 1 + capacity.feeders, "GPU": capacity.share}],
            bundle_label_selector=[node_selector(capacity.share)],
        )
        deadline = monotonic() + patience
        try:
            while not (capacity := look()).places and monotonic() < deadline:
                sleep(0.5)
        finally:
            remove_placement_group(demand)
    if not capacity.places:
        unset = [name for name in ("LENSTUNE_GPU_SHARE", "LENSTUNE_FEEDERS") if name in os.environ]
        cures = "".join(f", unset {name}" for name in unset if capacity.share or capacity.feeders)
        raise UserError(
            f"No node of the Ray cluster has {lacking}. Add one{cures}, or give the cluster "
            "more seconds to grow in LENSTUNE_WAIT."
        )
    return capacity


def _capacity(gpu: bool, asked: float, feeders: int) -> Capacity:
    nodes = _nodes(gpu)
    share = asked or float(gpu and any(gpus for _, gpus in nodes))
    fit = tuple((cpus, gpus) for cpus, gpus in nodes if cpus > feeders and (gpus or not share))
    return Capacity(fit, share, bool(asked), feeders)


def _nodes(gpu: bool) -> list[tuple[int, int]]:
    """The CPUs and the GPUs of each. GPUs take seconds to try, so they count only with `gpu`."""
    alive = [node for node in ray.nodes() if node["Alive"]]
    working = with_working_gpus(alive) if gpu else set()
    resources = [(node["Resources"], node["NodeID"] in working) for node in alive]
    return [(int(has.get("CPU", 0)), int(has["GPU"]) if works else 0) for has, works in resources]


def _number(name: str, low: float, high: float, meaning: str) -> float:
    """Zero if the variable is not set."""
    if not (text := os.environ.get(name, "").strip()):
        return 0
    try:
        if low <= (value := float(text)) <= high:
            return value
    except ValueError:
        pass
    raise UserError(f"{name} is {text!r}. Set it to {meaning}.")

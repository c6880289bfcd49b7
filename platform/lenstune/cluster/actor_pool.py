"""Running a worker over items on a pool of Ray Data actors."""

import os
import traceback
import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from pathlib import Path
from threading import Event, Thread
from typing import Any, cast
from uuid import uuid4

import pyarrow as pa
import ray
import ray.data
from ray import cloudpickle
from ray.exceptions import ObjectLostError, OutOfMemoryError, RayActorError
from ray.util.annotations import RayDeprecationWarning

from lenstune.cluster.capacity import LOOK_EVERY
from lenstune.cluster.environment import ONE_THREAD
from lenstune.cluster.gpus import keep_to_own_gpu
from lenstune.cluster.seats import Seat, any_lost, find_seats
from lenstune.errors import UserError
from lenstune.storage.workspace import Workspace

__all__ = ["ActorPool"]

_RETRIES = 3
_BUFFER_BYTES_PER_ACTOR = 128 * 2**20


@dataclass(frozen=True)
class ActorPool[Item, Result]:
    """It has `workers` actors, or else one on every core. With `gpu`, they share the GPUs too."""

    make_worker: Callable[[], Callable[[Item], Result]]
    workers: int | None
    gpu: bool
    workspace: Workspace

    def map(self, items: Sequence[Item]) -> Generator[Result]:
        """Results in the items' order.

        When an actor dies, new ones take the items that are left. Ray Data would restart that one
        actor, and wait for ever if its node has gone and the others are full.
        """
        done = deaths = 0
        while done < len(items):
            try:
                with closing(self._map_once(items[done:])) as results:
                    for result in results:
                        done, deaths = done + 1, 0
                        yield result
            except (RayActorError, ObjectLostError, OutOfMemoryError) as error:
                if (deaths := deaths + 1) > _RETRIES:
                    raise UserError(
                        f"A worker died {deaths} times on one batch, most likely for lack of "
                        "memory. Set LENSTUNE_WORKERS to run fewer at once."
                    ) from error

    def _map_once(self, items: Sequence[Item]) -> Generator[Result]:
        seats = find_seats(self.gpu, self.workers, len(items), self.workspace)
        size, next_seats = len(seats), cycle(seats)

        # `from_items` needs no task to read it, so the actors can hold every CPU and starve none.
        rows = [{"item": cloudpickle.dumps(item)} for item in items]
        dataset: ray.data.Dataset = ray.data.from_items(rows, override_num_blocks=len(rows))
        _configure(dataset.context, size)
        environment = {**ONE_THREAD, "LENSTUNE_HOME": str(self.workspace.root)}
        names = _ActorNames()
        # Ray deprecates the last three options, but cannot otherwise limit retries or seat actors.
        with warnings.catch_warnings(action="ignore", category=RayDeprecationWarning):
            dataset = dataset.map_batches(
                _Actor,
                fn_constructor_args=(cloudpickle.dumps(self.make_worker), Path.cwd()),
                batch_size=1,
                batch_format="pyarrow",
                compute=ray.data.ActorPoolStrategy(size=size),
                num_cpus=seats[0].core,
                runtime_env={"env_vars": environment},
                max_restarts=0,
                max_task_retries=0,
                ray_remote_args_fn=lambda: {"name": names.new(), **next(next_seats).request},
            )
        batches = dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0)
        ended = Event()
        Thread(target=_watch, args=(seats, names, ended), daemon=True).start()
        try:
            with closing(cast(Generator[pa.Table], iter(batches))) as stream:
                for batch in stream:
                    for cell in batch["result"]:
                        result = cloudpickle.loads(cell.as_buffer())
                        if isinstance(result, _Failure):
                            raise result.error
                        yield result
        finally:
            ended.set()
            names.kill_all()


def _watch(seats: Sequence[Seat], names: "_ActorNames", ended: Event) -> None:
    """Actors that have not been placed do not die with the last node that could take them."""
    while not ended.wait(LOOK_EVERY) and ray.is_initialized():
        if any_lost(seats):
            names.kill_all()


def _configure(context: ray.data.DataContext, actors: int) -> None:
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    context.execution_options.preserve_order = True
    context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(
        object_store_memory=actors * _BUFFER_BYTES_PER_ACTOR
    )


class _ActorNames:
    """Ray Data leaves its actors to the garbage collector, and until then they hold their CPUs."""

    def __init__(self) -> None:
        self._names: list[str] = []

    def new(self) -> str:
        self._names.append(f"lenstune-{uuid4().hex}")
        return self._names[-1]

    def kill_all(self) -> None:
        # At exit Ray may have gone first, and `get_actor` would then start another.
        for name in self._names if ray.is_initialized() else []:
            with suppress(ValueError):
                ray.kill(ray.get_actor(name))


@dataclass(frozen=True)
class _Failure:
    """An error sent back as a result, since Ray would wrap a raised one and log it."""

    error: Exception


class _Actor:
    def __init__(self, make_worker: bytes, directory: Path) -> None:
        keep_to_own_gpu()
        self._make_worker = make_worker
        # Relative paths then mean what they do to the caller, on nodes that have its directory.
        with suppress(OSError):
            os.chdir(directory)

    @cached_property
    def _worker(self) -> Callable[[Any], Any]:
        return cloudpickle.loads(self._make_worker)()

    def __call__(self, batch: pa.Table) -> pa.Table:
        results = [cloudpickle.dumps(self._attempt(cell.as_py())) for cell in batch["item"]]
        return pa.table({"result": pa.array(results, pa.large_binary())})

    def _attempt(self, item: bytes) -> Any:
        try:
            return self._worker(cloudpickle.loads(item))
        except Exception as error:
            if not isinstance(error, UserError | OSError):
                error.add_note(f"In a Ray actor:\n{traceback.format_exc()}")
            return _Failure(error)

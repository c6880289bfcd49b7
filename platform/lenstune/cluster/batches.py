"""The one seam to Ray Data: work items in, results out, in order."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from threading import Lock

from lenstune.cluster.connection import cluster_address, in_ray_worker, is_connected, usable_cores
from lenstune.errors import UserError
from lenstune.progress import track
from lenstune.storage.copies import scratch
from lenstune.storage.workspace import Workspace, WorkspaceLike

__all__ = ["map_batches", "map_into", "ray_pays"]

type Writer[Item, Result] = Callable[[Item, Path], Result]

# The one-core work below which actors finish later than this process would.
_SECONDS_WORTH_STARTING_RAY = 30.0
_SECONDS_WORTH_STARTING_ACTORS = 10.0
# Where threads already use every core, Ray is worth it only once its start-up is a small share.
_SECONDS_WORTH_LEAVING_THREADS = 300.0

_ONE_POOL = Lock()


def map_batches[Item, Result](
    make_worker: Callable[[], Callable[[Item], Result]],
    items: Sequence[Item],
    *,
    seconds: float,
    description: str,
    gpu: bool = False,
    threads: int = 1,
    workspace: WorkspaceLike = None,
) -> Generator[Result]:
    """Yield `worker(item)` for each item in turn, with one `make_worker()` for each process.

    `seconds` estimates the whole work on one core, and decides between this process and Ray Data
    actors. LENSTUNE_WORKERS overrides it: 0 is this process, and N is that many actors. An item
    whose actor dies runs again, so a worker's side effects must be safe to repeat. With `gpu`,
    there are as many actors, and they share whichever GPUs work. In this process, that
    many `threads` share one worker, which helps only if it mostly runs outside the interpreter.
    The `workspace` only tells where the local cluster is.
    """
    if not len(items):
        return
    with ExitStack() as stack:
        # Inside another map, new actors would wait for ever for the CPUs that it holds.
        if ray_pays(seconds, len(items), workspace, threads) and _ONE_POOL.acquire(blocking=False):
            stack.callback(_ONE_POOL.release)
            from lenstune.cluster.actor_pool import ActorPool

            pool = ActorPool(make_worker, _requested_workers(), gpu, Workspace.at(workspace))
            results: Iterator[Result] = stack.enter_context(closing(pool.map(items)))
        elif threads > 1:
            executor = ThreadPoolExecutor(threads)
            stack.callback(executor.shutdown, cancel_futures=True)
            results = executor.map(make_worker(), items)
        else:
            results = map(make_worker(), items)
        yield from track(results, description, total=len(items))


def map_into[Item, Result](
    folder: Path,
    make_writer: Callable[[], Writer[Item, Result]],
    items: Sequence[Item],
    *,
    seconds: float,
    description: str,
    workspace: WorkspaceLike = None,
) -> Generator[Result]:
    """`map_batches` of `writer(item, folder)`. Workers need not see the folder.

    An item's files are in `folder` before its result. Its path must be absolute, and one that no
    other node has by chance, as a staged one is.
    """
    worker = partial(_deliverer, make_writer, folder)
    parcels = map_batches(
        worker, items, seconds=seconds, description=description, workspace=workspace
    )
    with closing(parcels):
        for result, files in parcels:
            for name, contents in files.items():
                (folder / name).write_bytes(contents)
            yield result


def ray_pays(seconds: float, count: int, workspace: WorkspaceLike = None, threads: int = 1) -> bool:
    """Whether `count` pieces of work, which take `seconds` in all on one core, should go to Ray."""
    # Inside a trial or an actor, new ones would wait for ever for the CPUs that those hold.
    if in_ray_worker():
        return False
    if (workers := _requested_workers()) is not None:
        return workers > 0
    # A cluster that the user names may have many cores however few this process has.
    if count == 1 or (usable_cores() == 1 and not os.environ.get("RAY_ADDRESS")):
        return False
    if is_connected() or cluster_address(workspace) is not None:
        return seconds / threads >= _SECONDS_WORTH_STARTING_ACTORS
    if threads >= usable_cores():
        return seconds / threads >= _SECONDS_WORTH_LEAVING_THREADS
    return seconds / threads >= _SECONDS_WORTH_STARTING_RAY


def _deliverer[Item, Result](
    make_writer: Callable[[], Writer[Item, Result]], folder: Path
) -> Callable[[Item], tuple[Result, dict[str, bytes]]]:
    write = make_writer()

    def deliver(item: Item) -> tuple[Result, dict[str, bytes]]:
        if folder.is_dir():
            return write(item, folder), {}
        with scratch() as own:
            result = write(item, Path(own))
            return result, {file.name: file.read_bytes() for file in Path(own).iterdir()}

    return deliver


def _requested_workers() -> int | None:
    if not (value := os.environ.get("LENSTUNE_WORKERS", "").strip()):
        return None
    if not value.isdecimal():
        raise UserError(
            f"LENSTUNE_WORKERS is {value!r}. Set it to a number of actors, or to 0 for none."
        )
    return int(value)

import os
import signal
import subprocess
import sys
import time
from functools import partial
from itertools import islice
from pathlib import Path
from threading import Barrier
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from lenstune.cluster.batches import map_batches
from lenstune.cluster.capacity import find_capacity, find_trial_capacity
from lenstune.cluster.feeders import with_feeders
from lenstune.cluster.runner import prepared
from lenstune.cluster.search import run_on_ray
from lenstune.cluster.seats import any_lost
from lenstune.errors import UserError
from lenstune.networks.model import Model
from lenstune.searches.folder import SearchFolder
from lenstune.searches.planned import PlannedSearch
from lenstune.searches.queue import TrialQueue
from lenstune.searches.records import Point, Trial
from lenstune.searches.trial import TrialWork
from lenstune.training.settings import TrainingSettings

# Workers are defined inside the tests, because an actor cannot import a test module.
short_work = partial(map_batches, seconds=0.1, description="Working")
long_work = partial(map_batches, seconds=1e6, description="Working")


@pytest.mark.parametrize(
    ("setting", "seconds", "one_core"), [("", 1, False), ("0", 1e6, False), ("", 1e6, True)]
)
def test_work_that_stays_in_the_process_never_imports_ray(setting, seconds, one_core, monkeypatch):
    if one_core and not hasattr(os, "sched_setaffinity"):
        pytest.skip("this system has no CPU affinity")
    monkeypatch.setenv("LENSTUNE_WORKERS", setting)
    program = f"""
import os, sys
if {one_core}:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from lenstune.cluster.batches import map_batches
print(*map_batches(lambda: abs, [-2, -1], seconds={seconds}, description=""), "ray" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "2 1 False\n"


def test_threads_share_one_worker_keep_the_order_and_stop_at_an_error():
    both, started = Barrier(2, timeout=30), []

    def work(index):
        started.append(index)
        if index < 2:
            both.wait()
        time.sleep(0.01)
        return 12 // (4 - index)

    results = short_work(iter([work]).__next__, range(1000), threads=2)
    assert list(islice(results, 4)) == [3, 4, 6, 12]
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert len(started) < 500


def test_no_items_make_no_worker():
    assert list(long_work(lambda: pytest.fail("made a worker"), [])) == []


def test_a_bad_number_of_workers_is_refused(monkeypatch):
    monkeypatch.setenv("LENSTUNE_WORKERS", "-2")
    with pytest.raises(UserError, match="LENSTUNE_WORKERS is '-2'"):
        list(short_work(lambda: abs, [1]))


@pytest.mark.usefixtures("cluster")
def test_one_thread_actors_on_every_cpu_give_this_process_s_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scale").write_text("3")

    def make_worker(actors):
        scale = int(Path("scale").read_text())
        Path(f"{actors}-{os.getpid()}").touch()
        while len(list(Path().glob(f"{actors}-*"))) < actors:
            time.sleep(0.05)

        def work(index):
            time.sleep(0.5 if index == 0 else 0)
            pixels = scale * np.random.default_rng(index).random((2, 5), dtype=np.float32)
            cards = os.environ.get("CUDA_VISIBLE_DEVICES")
            return pixels, os.getpid(), os.environ.get("OMP_NUM_THREADS"), cards

        return work

    here = list(short_work(partial(make_worker, 1), range(20)))
    rows = long_work(partial(make_worker, 2), range(20))
    pixels, pids, threads, cards = zip(*rows, strict=True)
    np.testing.assert_array_equal(pixels, [row[0] for row in here], strict=True)
    assert pixels[0].flags.writeable
    assert {row[1] for row in here} == {os.getpid()}
    assert len(set(pids) - {os.getpid()}) == 2
    assert set(threads) == {"1"}
    assert set(cards) == {""}


@pytest.mark.usefixtures("cluster")
def test_a_killed_actor_s_item_runs_again_on_the_gpu(tmp_path):
    def work(index):
        if index == 3 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return index, os.environ["CUDA_VISIBLE_DEVICES"] != ""

    assert list(long_work(lambda: work, range(6), gpu=True)) == [(i, True) for i in range(6)]
    assert (tmp_path / "killed").exists()


@pytest.mark.usefixtures("cluster")
def test_an_item_that_always_kills_its_actor_is_an_error(monkeypatch):
    monkeypatch.setenv("LENSTUNE_WORKERS", "1")
    monkeypatch.setattr("lenstune.cluster.actor_pool._RETRIES", 1)
    with pytest.raises(UserError, match="died 2 times"):
        list(short_work(lambda: lambda _: os.kill(os.getpid(), signal.SIGKILL), [0]))


@pytest.mark.usefixtures("cluster")
def test_a_constructor_s_error_arrives_as_itself(tmp_path, monkeypatch):
    monkeypatch.setenv("LENSTUNE_WORKERS", "3")
    with pytest.raises(FileNotFoundError) as caught:
        list(short_work(lambda: (tmp_path / "weights").open(), range(5)))
    assert caught.type is FileNotFoundError
    assert caught.value.filename == str(tmp_path / "weights")


@pytest.mark.usefixtures("cluster")
def test_actors_wait_for_a_slow_reader_and_maps_can_nest(tmp_path):
    def work(index):
        (tmp_path / f"{index}.done").touch()
        return sum(long_work(lambda: abs, [-1, -2])), bytes(16 * 2**20)

    results = long_work(lambda: work, range(200))
    assert next(results)[0] == 3
    assert list(long_work(lambda: abs, [-4, -5])) == [4, 5]
    time.sleep(5)
    assert len(list(tmp_path.glob("*.done"))) < 40
    results.close()


@pytest.fixture
def meet(cluster, tmp_path, monkeypatch):
    """Ends only once two processes are in it, and gives what Ray has set aside for this one."""
    monkeypatch.setenv("LENSTUNE_GPU_SHARE", "0.4")

    def meet_another(_):
        import ray

        (tmp_path / f"{os.getpid()}.here").touch()
        deadline = time.monotonic() + 240
        while len(list(tmp_path.glob("*.here"))) < 2:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return ray.get_runtime_context().get_assigned_resources()

    return meet_another


def test_actors_get_the_share_of_a_gpu_that_they_asked_for_side_by_side(meet):
    assert list(long_work(lambda: meet, range(4), gpu=True)) == [{"CPU": 1, "GPU": 0.4}] * 4


@pytest.mark.parametrize(("share", "gpus"), [("", {0.5}), ("1", {0, 1})])
def test_a_gpu_leaves_an_actor_on_every_core(meet, monkeypatch, share, gpus):
    monkeypatch.setenv("LENSTUNE_GPU_SHARE", share)
    granted = list(long_work(lambda: meet, range(8), gpu=True))
    assert {(own["CPU"], own.get("GPU", 0)) for own in granted} == {(1, gpu) for gpu in gpus}


def test_trials_get_the_share_of_a_gpu_that_they_asked_for_side_by_side(meet):
    def work(trial):
        yield (Point(step=1, figures={"objective": 0} | meet(trial)),)

    seen = []
    run_on_ray(TrialQueue(work, 2, trials_named("a", "b").pop, seen.append))
    ended = [trial.curve[-1].figures for trial in seen if trial.state == "complete"]
    assert [(figures["CPU"], figures["GPU"]) for figures in ended] == [(1, 0.4)] * 2


def trials_named(*names, **settings):
    values = {
        "role": "trial",
        "values": {},
        "settings": TrainingSettings(steps=1).changed(settings),
    }
    return [Trial(name=name, **values) for name in reversed(names)]


@pytest.mark.usefixtures("cluster")
def test_a_trial_that_runs_out_of_memory_fails_alone(monkeypatch):
    def work(trial):
        if trial.name == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if trial.name == "refused":
            np.empty(2**60, np.uint8)
        yield (Point(step=1, figures={"objective": 0}),)

    monkeypatch.setattr("lenstune.cluster.search._RETRIES", 0)
    ended = {}
    waiting = trials_named("killed", "refused", "modest")
    run_on_ray(TrialQueue(work, 3, waiting.pop, lambda trial: ended.update({trial.name: trial})))
    assert [trial.state for trial in ended.values()] == ["failed", "failed", "complete"]
    assert "lack of memory" in ended["killed"].error
    assert "MemoryError" in ended["refused"].error


@pytest.mark.usefixtures("cluster")
def test_a_search_whose_last_node_has_gone_is_an_error(monkeypatch):
    def work(_):
        time.sleep(600)
        yield ()

    def lose_the_nodes(_):
        monkeypatch.setattr("lenstune.cluster.capacity._nodes", lambda _: [])

    monkeypatch.setattr("lenstune.cluster.search.LOOK_EVERY", 0)
    with pytest.raises(UserError, match="No node of the Ray cluster has 2 cores and a GPU"):
        run_on_ray(TrialQueue(work, 1, trials_named("a").pop, lose_the_nodes))


def test_actors_that_wait_for_a_node_that_has_gone_are_an_error(cluster, monkeypatch):
    another_job = cluster.util.placement_group([{"CPU": 2}])
    assert another_job.wait(60)
    dead = SimpleNamespace(nodes=lambda: [node | {"Alive": False} for node in cluster.nodes()])

    def lose_the_nodes(seats):
        for module in ("capacity", "seats"):
            monkeypatch.setattr(f"lenstune.cluster.{module}.ray", dead)
        return any_lost(seats)

    monkeypatch.setattr("lenstune.cluster.actor_pool.any_lost", lose_the_nodes)
    monkeypatch.setattr("lenstune.cluster.actor_pool.LOOK_EVERY", 1)
    with pytest.raises(UserError, match="No node of the Ray cluster has a core"):
        list(long_work(lambda: abs, range(4)))
    cluster.util.remove_placement_group(another_job)


@pytest.mark.usefixtures("cluster")
def test_a_spare_core_feeds_the_gpu_and_changes_no_weight(workspace):
    search = PlannedSearch.of("finder", "smoke")
    data, folder, seen = prepared(search), SearchFolder(workspace / "search"), []
    settings = search.plan.trial_settings("fed", {})

    def for_training(settings):
        (workspace / f"{os.getpid()}.process").touch()
        return data

    work = partial(with_feeders, TrialWork(SimpleNamespace(for_training=for_training), folder))
    with folder.running(search.card("search")):
        fed, alone = trials_named("alone", "fed", **settings.model_dump())
        run_on_ray(TrialQueue(work, 1, lambda: fed, seen.append))
        assert seen[-1].state == "complete", seen[-1].traceback
        assert len(list(workspace.glob("*.process"))) == 2
        list(TrialWork(data, folder)(alone))
    ours, theirs = (Model.load(folder.model_folder(t.name)).network for t in (fed, alone))
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-4, rtol=0)


@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize(
    ("nodes", "asked", "places", "feeders"),
    [
        ([(32, 4), (6, 1)], "", 5, 5),
        ([(64, 1)], "", 1, 8),
        ([(8, 0)], "", 8, 0),
        ([(8, 4)], "3", 2, 3),
    ],
)
def test_idle_cores_become_feeders(monkeypatch, nodes, asked, places, feeders):
    monkeypatch.setattr("lenstune.cluster.capacity._nodes", lambda _: nodes)
    monkeypatch.setenv("LENSTUNE_FEEDERS", asked)
    assert (find_trial_capacity().places, find_trial_capacity().feeders) == (places, feeders)


@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize("share", ["2", "0", "nan", "half"])
def test_a_share_that_can_never_be_met_is_an_error(monkeypatch, share):
    monkeypatch.setenv("LENSTUNE_GPU_SHARE", share)
    with pytest.raises(UserError, match=f"LENSTUNE_GPU_SHARE is '{share}'"):
        list(long_work(lambda: abs, range(6), gpu=True))


@pytest.mark.usefixtures("cluster")
def test_a_worker_needs_its_core_and_its_gpu_on_one_node(monkeypatch):
    assert (find_capacity(gpu=True).places, find_capacity(gpu=False).places) == (1, 2)
    monkeypatch.setattr("lenstune.cluster.capacity._nodes", lambda _: [(64, 0), (3, 4), (16, 1)])
    assert (find_capacity(gpu=True).places, find_capacity(gpu=False).places) == (3 + 1, 83)
    monkeypatch.setenv("LENSTUNE_GPU_SHARE", "0.2")
    assert find_capacity(gpu=True).places == 3 + 5
    monkeypatch.setattr("lenstune.cluster.capacity._nodes", lambda _: [(64, 0), (0, 4)])
    with pytest.raises(UserError, match="No node of the Ray cluster has a core and a GPU"):
        find_capacity(gpu=True)


def test_a_cluster_gets_time_to_grow_and_is_told_what_is_wanted(cluster, monkeypatch):
    def nodes(_):
        groups = cluster.util.placement_group_table().values()
        asked = [group["bundles"][0] for group in groups if group["state"] != "REMOVED"]
        return [(0, 0)] + [(8, 2)] * ({"CPU": 1, "GPU": 0.25} in asked)

    monkeypatch.setattr("lenstune.cluster.capacity._nodes", nodes)
    monkeypatch.setenv("LENSTUNE_GPU_SHARE", "0.25")
    monkeypatch.setenv("LENSTUNE_WAIT", "30")
    assert find_capacity(gpu=True).places == 8
    monkeypatch.setenv("LENSTUNE_WAIT", "0.1")
    with pytest.raises(UserError, match=r"has a core\. Add one, or give"):
        find_capacity(gpu=False)

"""`platform mocks` at the paper's size against a plain lenstronomy script, each as a whole program.

    python benchmarks/mock_command.py finder|substructure [--counts N ...] [--earlier CLONE]

Each starts Python, simulates and writes its pixels to disk, on one pinned core. They take turns,
and the times are their own processor time. `--earlier` names a clone of another version of
lenstune, which then takes its turn too.

For the finder, the script makes three bands of a plain Sérsic host, with arcs on every other one.
"""

import argparse
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from mock_peers import for_lenstronomy
from mock_speed import as_points, load_task

from lenstune.lensing.scene import Scene, Sersic

HERE = Path(__file__).resolve().parent
SCENES = 60
PEER = "lenstronomy"
PLATFORM = "from lenstune.cli.app import main; main()"


def scenes_for_script(name: str) -> tuple:
    task = load_task(name, SCENES)
    lenses = [for_lenstronomy(as_points(scene, 25)) for scene in task.scenes]
    if name == "substructure":
        bands, mocks = 1, [(*lens, []) for lens in lenses]
    else:
        *_, host = for_lenstronomy(Scene((Sersic(0, 0, 1, 0.7, 1, 4, 10),)))
        bands, mocks = 3, [(*arcs, host) for lens in lenses for arcs in (((), [], []), lens)]
    return task.size, task.pixel_scale, bands, task.kernel.astype(float), mocks


def measure(command: list, source: Path | None, output: Path) -> tuple[float, int]:
    """Processor seconds and peak megabytes, with lenstune taken from the clone `source`."""
    variables = {"LENSTUNE_WORKERS": "0", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    variables["PYTHONPATH"] = str(source / "platform") if source else ""
    job = subprocess.Popen(
        [sys.executable, *map(str, command)], env=os.environ | variables, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(job.pid, 0)
    if status:
        raise SystemExit(f"This failed: python {' '.join(map(str, command))}")
    shutil.rmtree(output)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10


def race(task: str, counts: list[int], rounds: int, clones: dict[str, Path], folder: Path) -> None:
    scenes, output = folder / "scenes.pickle", folder / "mocks"
    scenes.write_bytes(pickle.dumps(scenes_for_script(task)))

    def run(name: str, count: int) -> tuple[float, int]:
        if name == PEER:
            return measure([HERE / "mock_script.py", scenes, count, output], None, output)
        options = [f"--count={count}", "--preset=paper", f"--output={output}"]
        return measure(["-c", PLATFORM, "mocks", task, *options], clones[name], output)

    names = [PEER, *clones]
    # An unmeasured run fills each one's cache of compiled code.
    for name in names:
        run(name, 120)
    for count in counts:
        runs = np.array([[run(name, count) for name in names] for _ in range(rounds)])
        seconds, megabytes = runs.T
        for name, own, memory in zip(names, seconds, megabytes, strict=True):
            time, ratios = np.median(own), seconds[0] / own
            print(
                f"{count:,} mocks, {name}: {time:.1f} s, {count / time:,.0f}/s, "
                f"{max(memory):.0f} MB, {np.median(ratios):.1f}× "
                f"(rounds {min(ratios):.1f}–{max(ratios):.1f})",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["substructure", "finder"])
    parser.add_argument("--counts", nargs="+", type=int, default=[2000, 20_000])
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--earlier", type=Path, metavar="CLONE")
    options = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    clones = {"lenstune": HERE.parent} | ({"earlier": options.earlier} if options.earlier else {})
    with tempfile.TemporaryDirectory() as folder:
        race(options.task, options.counts, options.rounds, clones, Path(folder))


if __name__ == "__main__":
    main()

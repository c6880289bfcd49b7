"""`platform mocks` at the paper's size with one actor and with two, writing to disk.

    python benchmarks/mock_scaling.py substructure|finder [--count N]

Times are wall times, so it needs a quiet machine. By default N is a minute of one core's work. A
steady rate is that over the middle 60% of the shards, so it leaves out starting Python and Ray, and
the end, when one actor has run out of work. The wall time includes everything.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lenstune import StampSet

JOB = Path(__file__).parents[1] / "jobs" / "generate_mocks.py"
WORK_SECONDS = 60


class Run(NamedTuple):
    wall: float
    steady: float
    pixels: str


def steady_rate(stamps: StampSet) -> float:
    """The slope of the number of mocks on disk against the time."""
    times = np.array([path.stat().st_mtime for path in sorted(stamps.path.glob("pixels-*.npy"))])
    order = np.argsort(times)
    made, edge = np.cumsum(np.take(stamps.manifest.shards, order)), len(times) // 5
    middle = slice(edge, len(times) - edge)
    if len(times) < 2:
        return np.nan
    return np.polyfit(times[order][middle] - times.min(), made[middle], 1)[0]


def run(task: str, count: int, actors: int) -> Run:
    """With no actors, the command works by itself."""
    with tempfile.TemporaryDirectory() as folder:
        options = [f"--count={count}", "--preset=paper", f"--output={folder}/set"]
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, JOB, task, *options],
            env=os.environ | {"LENSTUNE_WORKERS": str(actors)},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        wall, stamps = time.perf_counter() - start, StampSet.open(f"{folder}/set")
        return Run(wall, steady_rate(stamps), stamps.fingerprint() if actors else "")


def by_actors(task: str, count: int | None) -> None:
    if count is None:
        trial = run(task, {"substructure": 6000, "finder": 2000}[task], actors=0)
        count = int(round(WORK_SECONDS * trial.steady, -2))
    runs = []
    for actors in (1, 2):
        runs.append(done := run(task, count, actors))
        print(f"{count:,} mocks, {actors} actors: {done.wall:.1f} s, steady {done.steady:.0f}/s")
    one, two = runs
    print(
        f"Two actors give {one.wall / two.wall:.2f} times one by wall time, and "
        f"{two.steady / one.steady:.2f} when steady. Identical pixels: {one.pixels == two.pixels}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["substructure", "finder"])
    parser.add_argument("--count", type=int)
    options = parser.parse_args()
    by_actors(options.task, options.count)


if __name__ == "__main__":
    main()

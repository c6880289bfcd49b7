"""The `platform mocks` command at the paper's size, writing to disk. Run it on a quiet machine.

    python benchmarks/mock_scaling.py substructure|finder [--count N] [--runs pinned actors]

`pinned` makes N / 10 and N mocks on one core. `actors` makes N with one actor and with two. A
steady rate is that over the middle 60% of the shards, so it leaves out starting Python and Ray,
and the end, when one actor has run out of work. The wall time includes everything.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from lenstune import StampSet

JOB = Path(__file__).parents[1] / "jobs" / "generate_mocks.py"


def steady_rate(stamps: StampSet) -> float:
    """The slope of the number of mocks on disk against the time."""
    times = np.array([path.stat().st_mtime for path in sorted(stamps.path.glob("pixels-*.npy"))])
    order = np.argsort(times)
    made, edge = np.cumsum(np.take(stamps.manifest.shards, order)), len(times) // 5
    middle = slice(edge, len(times) - edge)
    if len(times) < 2:
        return np.nan
    return np.polyfit(times[order][middle] - times.min(), made[middle], 1)[0]


def run(task: str, count: int, actors: int) -> tuple[float, float, str]:
    """The steady rate, the wall time, and a hash of the pixels."""
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            JOB,
            task,
            f"--count={count}",
            "--preset=paper",
            f"--output={folder}/set",
        ]
        pin = [] if actors else ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
        os.sync()
        start = time.perf_counter()
        job = subprocess.Popen(
            [*pin, *command],
            env=os.environ | {"LENSTUNE_WORKERS": str(actors)},
            stdout=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(job.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            raise SystemExit("The command failed.")
        stamps = StampSet.open(f"{folder}/set")
        steady = steady_rate(stamps)
        line = f"{count:,} mocks, {actors} actors: {seconds:.1f} s, steady {steady:.0f}/s"
        if not actors:
            used = usage.ru_utime + usage.ru_stime
            line += f"; processor {used:.1f} s, {count / used:.0f}/s; {usage.ru_maxrss >> 10} MB"
        print(line, flush=True)
        return steady, seconds, stamps.fingerprint()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["substructure", "finder"])
    parser.add_argument("--count", type=int, default=30_000)
    parser.add_argument(
        "--runs", nargs="+", choices=["pinned", "actors"], default=["pinned", "actors"]
    )
    options = parser.parse_args()
    if "pinned" in options.runs:
        run(options.task, options.count // 10, actors=0)
        run(options.task, options.count, actors=0)
    if "actors" in options.runs:
        one, two = (run(options.task, options.count, actors) for actors in (1, 2))
        print(
            f"Two actors give {two[0] / one[0]:.2f} times one when steady, and "
            f"{one[1] / two[1]:.2f} times by wall time. Identical pixels: {one[2] == two[2]}."
        )


if __name__ == "__main__":
    main()

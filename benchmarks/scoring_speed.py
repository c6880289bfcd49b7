"""Time `platform ensemble-score` on the surveys of scoring_tiles.py, and print a Markdown table.

Every run is a new process with a new workspace, so its time includes all start-up. Its tiles are
read once beforehand, so that no run pays for a cold disk where another does not.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from astropy.table import Table

from lenstune.storage.files import FITS_SUFFIXES, find_files

PARTS = (
    *("hundred", "first-run", "script", "colour", "all-eight"),
    *("ten-times", "ray", "real-sized", "crowded"),
)
SCRIPT = Path(__file__).with_name("scoring_script.py")


@dataclass
class Run:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    table: Table


def resident_bytes(process):
    """Of it and all its descendants. Pages that they share count once for each."""
    total = 0
    with suppress(psutil.Error):
        for member in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                total += member.memory_info().rss
    return total


def warm(images):
    buffer = bytearray(2**22)
    for path in find_files(images, FITS_SUFFIXES, "tiles"):
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


@dataclass
class Bench:
    """`title` begins each row, and `variables` are set for each run."""

    ensemble: str
    share: float
    repeats: int
    title: str = ""
    variables: dict = field(default_factory=dict)

    def with_variables(self, **variables):
        return replace(self, variables=self.variables | variables)

    def lenstune(self, label, catalogue, images, count=None):
        command = [Path(sys.executable).with_name("platform"), "ensemble-score", "in.fits"]
        command += ["--images", images, "--output", "out.fits"]
        return self._time(label, command, catalogue, images, count)

    def script(self, label, catalogue, images, *options):
        command = [sys.executable, SCRIPT, "in.fits", images, "out.fits", *options]
        return self._time(label, command, catalogue, images)

    def _time(self, label, command, catalogue, images, count=None):
        """The middle one of the runs."""
        rows = Table.read(catalogue)
        rows = rows[: count or max(1, round(self.share * len(rows)))]
        warm(images)
        runs = [self._run(command, rows) for _ in range(self.repeats if label else 1)]
        runs.sort(key=lambda run: run.seconds)
        run = runs[len(runs) // 2]
        if label:
            spread = f" ({runs[0].seconds:.1f}–{runs[-1].seconds:.1f})" * (len(runs) > 1)
            print(
                f"| {self.title}{label} | {len(rows):,} | {run.seconds:.1f}{spread} "
                f"| {run.cpu_seconds:.1f} | {run.peak_bytes / 1e9:.2f} |",
                flush=True,
            )
        return run

    def _run(self, command, rows):
        with TemporaryDirectory() as folder:
            rows.write(Path(folder, "in.fits"))
            began, before, peak = time.perf_counter(), os.times(), 0
            process = psutil.Popen(
                [*map(str, command), "--ensemble", self.ensemble],
                cwd=folder,
                env={**os.environ, "LENSTUNE_HOME": "home", **self.variables},
                stdout=subprocess.DEVNULL,
            )
            while process.poll() is None:
                peak = max(peak, resident_bytes(process))
                with suppress(psutil.TimeoutExpired):
                    process.wait(0.25)
            seconds, after = time.perf_counter() - began, os.times()
            table = Table.read(Path(folder, "out.fits"))
        assert np.isfinite(np.ma.filled(table["score"], np.nan)).sum() == len(rows)
        return Run(seconds, sum(after[2:4]) - sum(before[2:4]), peak, table[table.argsort("ID")])


def ratio(bench, ours, script, name="the script in one orientation"):
    alike = np.corrcoef(ours.table["score"], script.table["score"])[0, 1]
    return (
        f"{bench.title}{bench.ensemble} is {script.seconds / ours.seconds:.2f} times as fast as "
        f"{name}. Their scores correlate at {alike:.3f}."
    )


def measure(bench, folder, parts):
    """Prints a row for each run, and yields the remarks."""
    survey, large = folder / "survey", folder / "real-sized"
    paper = survey / "part-0/lrgs.fits", survey / "part-0/images"
    # Numba compiles its loops once for each installation, and MLflow makes an empty database.
    bench.lenstune(None, *paper, count=100)
    if "hundred" in parts:
        two_tiles = paper[1] / "tile-000[01].fits"
        bench.lenstune("100 galaxies, given their two tiles", paper[0], two_tiles, count=100)
        bench.lenstune("100 galaxies, given all 255 tiles", *paper, count=100)
    if "first-run" in parts:
        with TemporaryDirectory() as empty:
            fresh = bench.with_variables(NUMBA_CACHE_DIR=empty, LENSTUNE_CACHE=empty)
            replace(fresh, repeats=1).lenstune("First run after installing", *paper, count=100)
    if {"script", "all-eight", "ten-times", "ray"} & parts:
        ours = bench.lenstune("`platform ensemble-score`", *paper)
    if "script" in parts:
        yield ratio(bench, ours, bench.script("The script, in one orientation", *paper))
    if "colour" in parts:
        cubes = folder / "colour/part-0/lrgs.fits", folder / "colour/part-0/images"
        other = replace(bench, ensemble="legacy-grz")
        in_colour = other.lenstune("`legacy-grz`, in three bands", *cubes)
        yield ratio(other, in_colour, other.script("The script, in three bands", *cubes))
    once = replace(bench, repeats=1)
    if "all-eight" in parts:
        eight = once.script("The script, in all eight orientations", *paper, "--all-eight")
        yield ratio(bench, ours, eight, "the script in all eight")
    if "ten-times" in parts:
        once.lenstune("Ten times as many", survey / "all.fits", survey / "*/images")
    if "ray" in parts:
        actors = once.with_variables(LENSTUNE_WORKERS="2").lenstune("On two Ray actors", *paper)
        gap = np.abs(actors.table["score"] - ours.table["score"]).max()
        yield f"{bench.title}On Ray, no score differs by more than {gap:.1g}."
    for part, catalogue in [("real-sized", "lrgs.fits"), ("crowded", "crowd.fits")]:
        if part in parts:
            bench.lenstune("A 19,000 px tile, plain", large / catalogue, large / "plain.fits")
            bench.lenstune("The same, Rice-compressed", large / catalogue, large / "rice.fz")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="as given to scoring_tiles.py")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--ensemble", default="kids-r", help="a name, or an absolute path")
    parser.add_argument("--share", type=float, default=1, help="of each catalogue, for a trial run")
    parser.add_argument("--repeats", type=int, default=1, help="of each of the shorter runs")
    parser.add_argument(
        "--against",
        type=Path,
        metavar="DIR",
        help="the `platform` folder of another version. It runs the parts `hundred` and `script` "
        "too, and a built-in name then means its own finder",
    )
    options = parser.parse_args()
    bench = Bench(options.ensemble, options.share, options.repeats)
    folder, parts = options.folder.resolve(), set(options.parts)

    print("| Run | Galaxies | Seconds | CPU seconds | Peak memory, GB |")
    print("|---|---|---|---|---|")
    notes = list(measure(bench, folder, parts))
    if options.against:
        other = bench.with_variables(PYTHONPATH=str(options.against.resolve()))
        notes += measure(
            replace(other, title="Other version: "), folder, parts & {"hundred", "script"}
        )
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()

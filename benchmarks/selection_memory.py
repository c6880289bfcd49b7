"""The time and peak memory of `platform select-lrgs` on one large CSV file.

    python benchmarks/selection_memory.py sdss --rows 5000000 --against OTHER/platform

The file repeats real rows of $LENSTUNE_REAL_DATA/catalogues, with new IDs and positions.
`sdss` has the 18 columns of a SkyServer export. `kids` has the 306 of KiDS DR4, with drawn values
in those that are cut on. `--against` names the source of another version, which is run on the same
file and must give the same bytes.
"""

import argparse
import filecmp
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.csv

SAMPLES = {"sdss": "sdss_skyserver_10k.csv", "kids": "kids_dr4_sample.csv"}
BLOCK_ROWS = 10_000
SOURCE = Path(__file__).parents[1] / "platform"


def sdss_columns(numbers, rng):
    return {"objid": 1237648721229774921 + numbers, "specobjid": 3722360139651588096 + numbers}


def kids_columns(numbers, rng):
    """Tiles of 100,000 rows, of which a tenth are stars."""
    count, star = len(numbers), rng.random(len(numbers)) < 0.1
    return {
        "ID": [f"KiDSDR4 J{number:09d}-284111.45" for number in numbers],
        "KIDS_TILE": [f"KIDS_{number // 100_000}.0_-28.2" for number in numbers],
        "MAG_AUTO": 25 - rng.exponential(1.5, count),
        "COLOUR_GAAP_g_r": rng.normal(1.1, 0.4, count),
        "COLOUR_GAAP_r_i": rng.normal(0.5, 0.2, count),
        "FLUX_RADIUS": np.where(star, rng.normal(2, 0.04, count), rng.lognormal(1.4, 0.3, count)),
        "SG2DPHOT": star.astype(int),
        "SG_FLAG": 1 - star,
        **dict.fromkeys(["Flag", "MASK", "IMAFLAGS_ISO"], np.zeros(count, int)),
    }


def write_catalogue(path, survey, rows, width):
    source = Path(os.environ["LENSTUNE_REAL_DATA"], "catalogues", SAMPLES[survey])
    names = source.read_text().partition("\n")[0].split(",")
    as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    sample, rng = pyarrow.csv.read_csv(source, convert_options=as_text), np.random.default_rng(0)
    plain = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    draw = sdss_columns if survey == "sdss" else kids_columns
    needed = {*draw(np.arange(1), rng), "RAJ2000", "DECJ2000", *(f"EXTINCTION_{b}" for b in "gri")}
    names = sorted(sorted(names, key=lambda name: name not in needed)[:width], key=names.index)
    with path.open("wb") as file:
        file.write(f"{','.join(names)}\n".encode())
        for start in range(0, rows, BLOCK_ROWS):
            numbers = np.arange(start, min(start + BLOCK_ROWS, rows))
            block = sample.take(numbers % len(sample))
            own = draw(numbers, rng)
            ra, dec = rng.uniform([0, -30], [360, 60], (len(numbers), 2)).round(7).T
            own |= {"ra": ra, "dec": dec, "RAJ2000": ra, "DECJ2000": dec}
            columns = {name: own.get(name, block[name]) for name in names}
            pyarrow.csv.write_csv(pa.table(columns), file, plain)


def measure(source, catalogue, output):
    """Print the rows kept, the seconds on the clock and on the CPU, and the peak of memory."""
    command = [Path(sys.executable).with_name("platform"), "select-lrgs", catalogue]
    start = time.perf_counter()
    with subprocess.Popen(
        [*command, "--output", output],
        env=os.environ | {"PYTHONPATH": str(source)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{source} failed:\n{printed}")
    kept = next(line for line in printed.splitlines() if line.startswith("Kept "))
    print(
        f"{source}: {kept.partition(':')[0]} in {time.perf_counter() - start:.1f} s "
        f"({usage.ru_utime + usage.ru_stime:.1f} s of CPU), with a peak of "
        f"{usage.ru_maxrss * 1024 / 1e9:.2f} GB",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("survey", choices=SAMPLES)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--columns", type=int, help="fewer of KiDS's, to fit on a disk")
    parser.add_argument("--format", default="fits", choices=["fits", "csv", "ecsv", "parquet"])
    parser.add_argument("--against", type=Path)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        catalogue = Path(folder, "galaxies.csv")
        write_catalogue(catalogue, options.survey, options.rows, options.columns)
        print(f"{options.rows:,} rows in {catalogue.stat().st_size / 1e9:.2f} GB", flush=True)
        ours, theirs = (Path(folder, f"{name}.{options.format}") for name in ("ours", "theirs"))
        measure(SOURCE, catalogue, ours)
        if options.against:
            measure(options.against, catalogue, theirs)
            if not filecmp.cmp(ours, theirs, shallow=False):
                sys.exit("The two selections differ.")
            print("The two selections are the same, byte for byte.")


if __name__ == "__main__":
    main()

import numpy as np
import pytest
from astropy.table import Table

import lenstune
from lenstune.errors import UserError
from lenstune.stamps.grid import Grid
from lenstune.stamps.manifest import Manifest
from lenstune.stamps.writing import Stamps, write_stamp_set

MANIFEST = Manifest(grid=Grid(bands=("g", "r"), size=8, pixel_scale=0.2), recipe={})
PIXELS = np.random.default_rng(0).normal(size=(7, 2, 8, 8)).astype(np.float32) * 1e-12
TABLE = Table({"id": np.arange(7), "split": ["train"] * 5 + ["validation", "test"]})


def write(path, count=7):
    parts = (Stamps(PIXELS[rows], TABLE[rows]) for rows in (slice(0, 3), slice(3, 4), slice(4, 7)))
    return write_stamp_set(path, MANIFEST, parts, count)


@pytest.mark.parametrize(
    "key",
    [
        3,
        -1,
        slice(None),
        slice(5, 1, -2),
        slice(0, 0),
        [6, 0, 3, 3],
        np.arange(7) % 2 == 0,
        (2, 1),
        (slice(1, 5), 0, slice(2, 4)),
        ([0, 4], [1, 0]),
        (..., 3),
        np.array([[0, 6], [2, 3]]),
    ],
    ids=str,
)
def test_shards_index_like_one_array(tmp_path, key):
    write(tmp_path / "set")
    pixels = lenstune.StampSet.open(tmp_path / "set").pixels
    np.testing.assert_array_equal(pixels[key], PIXELS[key], strict=True)


def test_the_table_keeps_the_order_of_the_pixels(tmp_path):
    stamps = write(tmp_path / "set")
    assert list(stamps.table["id"]) == list(range(7))
    assert list(stamps.rows("validation")) == [5]


def test_a_truncated_shard_is_named(tmp_path):
    stamps = write(tmp_path / "set")
    shard = stamps.path / "pixels-000002.npy"
    shard.write_bytes(shard.read_bytes()[:300])
    with pytest.raises(UserError, match=r"pixels-000002\.npy"):
        stamps.pixels[5]


def test_a_set_too_large_for_the_disk_is_refused_at_once(tmp_path):
    with pytest.raises(UserError, match="GB free"):
        write(tmp_path / "set", count=10**14)
    assert not list(tmp_path.iterdir())

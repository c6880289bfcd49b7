import numpy as np

from lenstune.stamps.stamp_set import StampSet
from lenstune.tasks.inputs import Inputs


def imported(seeing):
    pixels = np.random.default_rng(0).normal(size=(4, 16, 16))
    return StampSet.from_array(pixels, bands="r", pixel_scale=0.2, seeing=seeing)


def test_hosts_that_are_imported_again_with_another_seeing_make_another_search(tmp_path):
    prints = [Inputs(hosts=(imported(each),)).fingerprints() for each in (None, 0.7, 0.9)]
    assert prints[0] != prints[1] != prints[2]
    assert Inputs(hosts=(imported(0.9).save(tmp_path / "hosts"),)).fingerprints() == prints[2]

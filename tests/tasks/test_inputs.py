import numpy as np
import pytest
from astropy.table import MaskedColumn

from lenstune.errors import UserError
from lenstune.stamps.stamp_set import StampSet
from lenstune.tasks.inputs import Inputs


def imported(seeing):
    pixels = np.random.default_rng(0).normal(size=(4, 16, 16))
    return StampSet.from_array(pixels, bands="r", pixel_scale=0.2, seeing=seeing)


def test_hosts_that_are_imported_again_with_another_seeing_make_another_search(tmp_path):
    prints = [Inputs(hosts=(imported(each),)).fingerprints() for each in (None, 0.7, 0.9)]
    assert prints[0] != prints[1] != prints[2]
    assert Inputs(hosts=(imported(0.9).save(tmp_path / "hosts"),)).fingerprints() == prints[2]


def test_seeing_that_is_text_counts_as_its_numbers_or_is_refused():
    def fingerprints(*seeing):
        hosts = imported(0.7)
        hosts.table["seeing_r"] = MaskedColumn(seeing * 2, mask=[False, True] * 2)
        return Inputs(hosts=(hosts,)).fingerprints()

    assert fingerprints("0.8", "") == fingerprints(0.8, 5.0) != fingerprints(0.9, 5.0)
    with pytest.raises(UserError, match=r"seeing_r must be numbers.*poor"):
        fingerprints("poor", "")

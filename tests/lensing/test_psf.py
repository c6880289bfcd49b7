import numpy as np
import pytest
from astropy.modeling.models import AiryDisk2D
from scipy.signal import convolve2d

from lenstune.lensing.psf import Blur, airy_kernel, measure_fwhm, moffat_kernel


def test_the_airy_kernel_is_astropys():
    kernel = airy_kernel(5.0)[4:-4, 4:-4]
    assert kernel / kernel.max() == pytest.approx(
        AiryDisk2D(radius=5)(*np.mgrid[-9:10, -9:10]), abs=1e-6
    )


def test_a_moffat_kernel_falls_to_half_at_half_its_width():
    kernel = moffat_kernel(6.0, 15)
    assert kernel[15, 18] / kernel[15, 15] == pytest.approx(0.5, rel=1e-5)
    assert measure_fwhm(kernel.astype(float)) == pytest.approx(6, rel=0.01)


def test_blur_is_a_convolution_with_no_wrap_around_and_no_dark_rim():
    rng = np.random.default_rng(0)
    kernel, image = rng.random((7, 7), np.float32), rng.random((37, 37), np.float32)
    assert Blur(kernel, 31)(image) == pytest.approx(convolve2d(image, kernel, "valid"), rel=1e-5)


def test_dropping_negligible_frequencies_changes_a_ring_by_under_a_thousandth():
    kernel = airy_kernel(5.0)
    ring = np.exp(-np.abs(np.hypot(*np.mgrid[-88:88, -88:88]) - 33) / 3)
    exact = convolve2d(ring, kernel, "valid")
    assert Blur(kernel, 150, negligible=2e-3)(ring) == pytest.approx(exact, abs=1e-3 * exact.max())

from functools import partial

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


@pytest.mark.parametrize(
    ("size", "margin"), [(8, 0), (9, 2), (16, 4), (31, 3), (48, 12), (101, 9), (150, 13), (17, 20)]
)
def test_a_mirrored_kernel_blurs_as_any_other_does(size, margin):
    rng = np.random.default_rng(size)
    kernels = rng.random((2, 2 * margin + 1, 2 * margin + 1), np.float32)
    kernels = kernels + kernels[:, ::-1]
    images = rng.random((3, 1, size + 2 * margin, size + 2 * margin), np.float32)
    exact = [[convolve2d(image, kernel, "valid") for kernel in kernels] for (image,) in images]
    blur, close = (
        Blur(kernels, size),
        partial(np.testing.assert_allclose, atol=1e-5 * np.max(exact)),
    )
    close([*map(blur, images)], exact)
    close(blur(images[:2, 0]), [exact[0][0], exact[1][1]])
    close(Blur(kernels[1], size)(images[:, 0]), [row[1] for row in exact])


@pytest.mark.parametrize("mirrored", [True, False])
@pytest.mark.parametrize(
    ("size", "margin", "fineness"), [(8, 1, 2), (25, 7, 3), (48, 12, 2), (17, 30, 4)]
)
def test_a_blur_from_a_finer_grid_is_taken_at_the_pixels(size, margin, fineness, mirrored):
    rng, side = np.random.default_rng(size), fineness * (size - 1) + 1 + 2 * margin
    kernels = rng.random((2, 2 * margin + 1, 2 * margin + 1), np.float32)
    kernels[1, [0, -1]] = 0
    kernels = kernels + mirrored * kernels[:, ::-1]
    images = rng.random((3, 1, side, side), np.float32)
    exact = np.array([[convolve2d(image, k, "valid") for k in kernels] for (image,) in images])
    blurred = [*map(Blur(kernels, size, fineness=fineness), images)]
    np.testing.assert_allclose(blurred, exact[..., ::fineness, ::fineness], rtol=1e-4)


def test_an_image_without_its_margin_is_refused():
    with pytest.raises(ValueError, match="176 px"):
        Blur(airy_kernel(5.0), 150)(np.zeros((150, 150), np.float32))


def test_dropping_negligible_frequencies_changes_a_ring_by_under_a_thousandth():
    kernel = airy_kernel(5.0)
    ring = np.exp(-np.abs(np.hypot(*np.mgrid[-88:88, -88:88]) - 33) / 3)
    exact = convolve2d(ring, kernel, "valid")
    assert Blur(kernel, 150, negligible=2e-3)(ring) == pytest.approx(exact, abs=1e-3 * exact.max())

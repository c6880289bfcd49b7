import numpy as np
import pytest

from lenstune.lensing.kernels.fourier_filter import FourierFilter


@pytest.mark.parametrize("side", [16, 32, 128])
def test_an_image_is_filtered_as_by_numpys_transforms(side):
    image, real, imaginary, weights = np.random.default_rng(side).random((4, side, side), "f4")
    spectrum = np.fft.fft2(image - 0.5)
    exact = np.fft.ifft2(spectrum * (real + 1j * imaginary))
    filtered, power = FourierFilter(real + 1j * imaginary, weights)(image - 0.5)
    np.testing.assert_allclose(filtered, [exact.real, exact.imag], atol=1e-5)
    assert power == pytest.approx(np.sum(weights * abs(spectrum) ** 2) / side**4, rel=1e-4)

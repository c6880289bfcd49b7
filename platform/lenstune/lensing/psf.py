"""Point-spread functions, and blurring by them.

A rendered pixel already holds the light over its whole area, so a kernel is the PSF's value at the
pixel centres. Averaging it over pixels too would blur by the pixel twice.
"""

import math

import numpy as np
from scipy import fft, ndimage, special

from lenstune.lensing.symmetric_blur import SymmetricBlur

__all__ = [
    "Blur",
    "airy_kernel",
    "measure_fwhm",
    "moffat_kernel",
    "stretched_kernel",
    "without_pixel",
]

MOFFAT_BETA = 3.5


def airy_kernel(first_zero: float) -> np.ndarray:
    """(2 J1(x) / x)^2 out to its third dark ring. `first_zero` is in pixels."""
    first, _, third = special.jn_zeros(1, 3)
    x = np.maximum(_radii(math.floor(first_zero * third / first)) * first / first_zero, 1e-9)
    return _normalised(np.where(x < third, (2 * special.j1(x) / x) ** 2, 0))


def moffat_kernel(fwhm: float | np.ndarray, reach: int) -> np.ndarray:
    """(1 + r^2 / a^2)^-beta out to `reach` pixels, for each `fwhm` in pixels."""
    width = np.asarray(fwhm)[..., None, None] / (2 * math.sqrt(2 ** (1 / MOFFAT_BETA) - 1))
    radii = _radii(reach)
    return _normalised((1 + (radii / width) ** 2) ** -MOFFAT_BETA * (radii <= reach + 0.5))


def stretched_kernel(star: np.ndarray, stretch: np.ndarray, reach: int) -> np.ndarray:
    """The image of a `star` out to `reach` pixels, enlarged about its middle by each `stretch`."""
    offsets = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    middle = (np.array(star.shape) - 1) / 2
    places = [
        centre + axis / stretch[..., None, None]
        for centre, axis in zip(middle, offsets, strict=True)
    ]
    return _normalised(ndimage.map_coordinates(star, places, order=3, mode="grid-constant"))


def measure_fwhm(star: np.ndarray) -> float:
    """The diameter in pixels of a circle with the area that lies above half of the peak."""
    zoom = 8
    fine = ndimage.zoom(star, zoom, order=3, mode="grid-constant", grid_mode=True)
    return 2 * math.sqrt(np.count_nonzero(fine > fine.max() / 2) / math.pi) / zoom


def without_pixel(fwhm: np.ndarray) -> np.ndarray:
    """The width of the kernel that makes stars `fwhm` pixels wide, with the pixel's own width."""
    return np.sqrt(np.maximum(fwhm**2 - 8 * math.log(2) / 12, fwhm**2 / 4))


class Blur:
    """Convolution that takes images with a `margin` on every side and returns them without it.

    So light from beyond the edge comes in, and nothing wraps around. Leading axes of the kernels
    broadcast against those of the images. Frequencies that the kernels pass at less than
    `negligible` may be dropped, which saves time with a band-limited PSF.
    """

    def __init__(self, kernels: np.ndarray, size: int, negligible: float = 0.0) -> None:
        self.margin = kernels.shape[-1] // 2
        self.padded_size = size + 2 * self.margin
        self._convolve = (
            SymmetricBlur(kernels, size, negligible)
            if SymmetricBlur.accepts(kernels, size)
            else _AnyBlur(kernels, size)
        )

    def __call__(self, images: np.ndarray) -> np.ndarray:
        if images.shape[-2:] != (self.padded_size, self.padded_size):
            raise ValueError(f"images of {images.shape} are not {self.padded_size} px a side")
        return self._convolve(images)


class _AnyBlur:
    def __init__(self, kernels: np.ndarray, size: int) -> None:
        start = kernels.shape[-1] // 2 * 2
        self._kept = slice(start, start + size)
        self._shape = (fft.next_fast_len(start + size, real=True),) * 2
        self._transfer = fft.rfft2(kernels, self._shape)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        spectrum = fft.rfft2(images, self._shape) * self._transfer
        return fft.irfft2(spectrum, self._shape)[..., self._kept, self._kept]


def _radii(reach: int) -> np.ndarray:
    axis = np.arange(-reach, reach + 1)
    return np.hypot(axis, axis[:, None])


def _normalised(kernels: np.ndarray) -> np.ndarray:
    return (kernels / kernels.sum(axis=(-2, -1), keepdims=True)).astype(np.float32)

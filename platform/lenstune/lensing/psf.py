"""Point-spread functions, and blurring by them.

A binned pixel already holds the light over its whole area, so its kernel is the PSF's value at the
pixel centres. Averaging that over pixels too would blur by the pixel twice. Light that was spread
has met no pixel yet, so its kernel is the image of a star, pixel and all. That can lie on a grid
with `fineness` points to a pixel, of which one is at the pixel's centre.
"""

import math
from collections.abc import Callable

import numpy as np
import scipy

from lenstune.lensing.kernels.strided_blur import StridedBlur
from lenstune.lensing.kernels.symmetric_blur import SymmetricBlur
from lenstune.lensing.kernels.vector_math import compiled, f32

__all__ = [
    "Blur",
    "airy_kernel",
    "airy_star",
    "elliptical_moffat_star",
    "fine_size",
    "fineness_for",
    "measure_fwhm",
    "moffat_kernel",
    "moffat_star",
    "stretched_star",
    "without_pixel",
]

MOFFAT_BETA = 3.5

# Of the Bessel function J1.
_FIRST_ZERO, _THIRD_ZERO = 3.8317059702075125, 10.173468135062722
_NODES = np.polynomial.legendre.leggauss(3)


def airy_kernel(first_zero: float) -> np.ndarray:
    """(2 J1(x) / x)^2 out to its third dark ring. `first_zero` is in pixels."""
    return _normalised(
        _airy(_radii(math.floor(first_zero * _THIRD_ZERO / _FIRST_ZERO)) / first_zero)
    )


def airy_star(first_zero: float, fineness: int) -> np.ndarray:
    """The PSF of `airy_kernel`, averaged over a pixel."""
    half = math.ceil((first_zero * _THIRD_ZERO / _FIRST_ZERO + 0.5) * fineness)
    nodes, weights = _NODES
    places = np.arange(half + 1) / fineness + nodes[:, None] / 2
    values = _airy(np.hypot(places[:, None, :, None], places[:, None]) / first_zero)
    quadrant = np.einsum("a,b,abyx->yx", weights, weights, values)
    return _normalised(np.pad(quadrant, (half, 0), "reflect")) * np.float32(fineness**2)


def _airy(radii: np.ndarray) -> np.ndarray:
    """`radii` are in units of the first dark ring's."""
    x = np.maximum(radii * _FIRST_ZERO, 1e-9)
    return np.where(x < _THIRD_ZERO, (2 * scipy.special.j1(x) / x) ** 2, 0)


def moffat_kernel(fwhm: float | np.ndarray, reach: int) -> np.ndarray:
    """(1 + r^2 / a^2)^-beta out to `reach` pixels, for each `fwhm` in pixels."""
    width = np.asarray(fwhm)[..., None, None] / (2 * math.sqrt(2 ** (1 / MOFFAT_BETA) - 1))
    radii = _radii(reach)
    return _normalised((1 + (radii / width) ** 2) ** -MOFFAT_BETA * (radii <= reach + 0.5))


def moffat_star(fwhm: np.ndarray, reach: np.ndarray, fineness: int) -> np.ndarray:
    """Moffat PSFs that end at their `reach`, averaged over a pixel. Lengths are in pixels."""
    fwhm = np.asarray(fwhm, float)
    stars = _moffat_stars(fwhm.ravel(), np.ravel(reach), fineness, *_NODES)
    return stars.reshape(fwhm.shape + stars.shape[1:])


@compiled
def _moffat_stars(
    fwhms: np.ndarray, reaches: np.ndarray, fineness: int, nodes: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    middle = reaches.max() * fineness
    stars = np.zeros((len(fwhms), 2 * middle + 1, 2 * middle + 1), np.float32)
    squares = ((nodes.reshape(-1, 1) / 2 + np.arange(middle + 1) / fineness) ** 2).astype(f32)
    for k in range(len(fwhms)):
        scale = f32(4 * (2 ** (1 / MOFFAT_BETA) - 1) / fwhms[k] ** 2)
        side, end = reaches[k] * fineness + 1, f32(reaches[k] ** 2)
        quadrant, distances = np.zeros(side * side, np.float32), np.empty(side * side, np.float32)
        for a, b in np.ndindex(len(nodes), len(nodes)):
            for y in range(side):
                for x in range(side):
                    distances[np.uint64(y * side + x)] = squares[a, y] + squares[b, x]
            weight = f32(weights[a] * weights[b])
            for i in range(len(quadrant)):
                t = f32(1) + scale * distances[i]
                # t^-MOFFAT_BETA, far quicker than a power.
                value = weight / (t * t * t * np.sqrt(t))
                quadrant[i] += value if distances[i] <= end else f32(0)
        total = 4 * quadrant.sum() - 4 * quadrant[:side].sum() + quadrant[0]
        star, factor = stars[k], f32(fineness**2 / total)
        for y, x in np.ndindex(side, side):
            value = quadrant[np.uint64(y * side + x)] * factor
            star[middle - y, middle - x] = star[middle - y, middle + x] = value
            star[middle + y, middle - x] = star[middle + y, middle + x] = value
    return stars


def elliptical_moffat_star(
    fwhm: float, axis_ratio: float, angle: float, reach: int, fineness: int
) -> np.ndarray:
    """`moffat_star` with its major axis at `angle`. `fwhm` is the geometric mean of the two."""
    nodes, weights = _NODES
    places = np.arange(-reach * fineness, reach * fineness + 1) / fineness + nodes[:, None] / 2
    x, y = places[None, :, None, :], places[:, None, :, None]
    cos, sin = math.cos(angle), math.sin(angle)
    squares = (x * cos + y * sin) ** 2 * axis_ratio + (y * cos - x * sin) ** 2 / axis_ratio
    values = (1 + squares * (4 * (2 ** (1 / MOFFAT_BETA) - 1) / fwhm**2)) ** -MOFFAT_BETA
    values *= squares <= reach**2 * axis_ratio
    return _normalised(np.einsum("a,b,abyx->yx", weights, weights, values)) * f32(fineness**2)


def stretched_star(star: np.ndarray, stretch: np.ndarray, reach: int, fineness: int) -> np.ndarray:
    """The image of a `star` out to `reach` pixels, enlarged about its middle by each `stretch`."""
    axis = np.arange(-reach * fineness, reach * fineness + 1) / fineness
    offsets = np.meshgrid(axis, axis, indexing="ij")
    middle = (np.array(star.shape) - 1) / 2
    places = [
        centre + axis / stretch[..., None, None]
        for centre, axis in zip(middle, offsets, strict=True)
    ]
    stars = scipy.ndimage.map_coordinates(star, places, order=3, mode="grid-constant")
    return _normalised(stars) * np.float32(fineness**2)


def measure_fwhm(star: np.ndarray) -> float:
    """The diameter in pixels of a circle with the area that lies above half of the peak."""
    zoom = 8
    fine = scipy.ndimage.zoom(star, zoom, order=3, mode="grid-constant", grid_mode=True)
    return 2 * math.sqrt(np.count_nonzero(fine > fine.max() / 2) / math.pi) / zoom


def without_pixel(fwhm: np.ndarray) -> np.ndarray:
    """The width of the kernel that makes stars `fwhm` pixels wide, with the pixel's own width."""
    return np.sqrt(np.maximum(fwhm**2 - 8 * math.log(2) / 12, fwhm**2 / 4))


class Blur:
    """Convolution that takes images with a `margin` on every side and returns them without it.

    So light from beyond the edge comes in, and nothing wraps around. Images and kernels are each
    one, or a stack with one for each band. Frequencies that the kernels pass at less than
    `negligible` may be dropped, which saves time with a band-limited PSF.

    Kernels, images and the margin have `fineness` points to a pixel. The result is `size` pixels.
    """

    def __init__(
        self, kernels: np.ndarray, size: int, negligible: float = 0.0, fineness: int = 1
    ) -> None:
        self.margin, self.fineness = kernels.shape[-1] // 2, fineness
        points = fine_size(size, fineness)
        self.padded_size = points + 2 * self.margin
        self._stacked, kernels = kernels.ndim == 3, _as_stack(kernels)
        self._bands = len(kernels)
        self._convolve: Callable[[np.ndarray], np.ndarray]
        if size < SymmetricBlur.SMALLEST or not _is_mirrored(kernels):
            self._convolve = _AnyBlur(kernels, points, fineness)
        elif fineness > 1:
            self._convolve = StridedBlur(kernels, size, fineness)
        else:
            self._convolve = SymmetricBlur(kernels, size, negligible)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        if images.shape[-2:] != (self.padded_size, self.padded_size):
            raise ValueError(f"images of {images.shape} are not {self.padded_size} px a side")
        stack = _as_stack(images)
        if len(stack) != self._bands and min(len(stack), self._bands) != 1:
            raise ValueError(f"{len(stack)} images do not go with {self._bands} kernels")
        blurred = self._convolve(stack)
        return blurred if self._stacked or images.ndim == 3 else blurred[0]


def _as_stack(images: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(images if images.ndim == 3 else images[None], np.float32)


@compiled
def _is_mirrored(kernels: np.ndarray) -> bool:
    """Whether each has a middle row, and the same rows above it as below."""
    count, side, _ = kernels.shape
    for k, y, x in np.ndindex(count, side // 2, side):
        if kernels[k, y, x] != kernels[k, side - 1 - y, x]:
            return False
    return side % 2 == 1


def fineness_for(fwhm: float) -> int:
    """The points to a pixel that spread light needs, under a PSF of `fwhm` pixels."""
    return min(math.ceil(2.75 / fwhm), 4)


def fine_size(size: int, fineness: int) -> int:
    """The number of points from the centre of the first of `size` pixels to that of the last."""
    return fineness * (size - 1) + 1


class _AnyBlur:
    def __init__(self, kernels: np.ndarray, size: int, stride: int) -> None:
        start = kernels.shape[-1] // 2 * 2
        self._kept = slice(start, start + size, stride)
        self._shape = (scipy.fft.next_fast_len(start + size, real=True),) * 2
        self._transfer = scipy.fft.rfft2(kernels, self._shape)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        spectrum = scipy.fft.rfft2(images, self._shape) * self._transfer
        return scipy.fft.irfft2(spectrum, self._shape)[..., self._kept, self._kept]


def _radii(reach: int) -> np.ndarray:
    axis = np.arange(-reach, reach + 1)
    return np.hypot(axis, axis[:, None])


def _normalised(kernels: np.ndarray) -> np.ndarray:
    return (kernels / kernels.sum(axis=(-2, -1), keepdims=True)).astype(np.float32)

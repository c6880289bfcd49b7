"""The shapes of synthetic LRGs, and of the objects that a finder mistakes for lenses."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import scipy

from lenstune.lensing.kernels.ray_tracing import Sampling, render
from lenstune.lensing.scene import Scene, Sersic
from lenstune.mocks.finder.recipe import HostPriors
from lenstune.mocks.priors import log_uniform, uniform

__all__ = ["GALAXY_KINDS", "Canvas"]

_SAMPLING = Sampling(depth=6, coarseness=0.8, spread=0.25)


class Component(NamedTuple):
    """Light of one colour, before the PSF. A galaxy's layers hold about unit flux in all."""

    light: np.ndarray
    stars: Literal["old", "young"]


class Canvas:
    """Draws the parts of one galaxy, and keeps every value drawn in `values`."""

    def __init__(
        self, size: int, pixel_scale: float, priors: HostPriors, rng: np.random.Generator
    ) -> None:
        self.size, self.pixel_scale, self.priors, self.rng = size, pixel_scale, priors, rng
        self.x, self.y = rng.normal(0, priors.miscentring, 2).tolist()
        self.angle = math.pi * rng.random()
        self.values = {"x": self.x, "y": self.y, "angle": self.angle}

    def draw(self, name: str, low: float, high: float, *, log: bool = False) -> float:
        self.values[name] = (log_uniform if log else uniform)(self.rng, (low, high))
        return self.values[name]

    def central(self, radius: float, axis_ratio: float, index: float, flux: float) -> np.ndarray:
        return self._light(Sersic(self.x, self.y, radius, axis_ratio, self.angle, index, flux))

    def partner(self, name: str, distance: tuple[float, float], flux: float) -> np.ndarray:
        away, bearing = (
            self.draw(f"{name}_distance", *distance),
            self.draw(f"{name}_bearing", 0, math.tau),
        )
        return self._light(
            Sersic(
                x=self.x + away * math.cos(bearing),
                y=self.y + away * math.sin(bearing),
                radius=self.draw(f"{name}_radius", 0.2, 1.2, log=True),
                axis_ratio=self.draw(f"{name}_axis_ratio", 0.25, 1),
                angle=self.draw(f"{name}_angle", 0, math.pi),
                sersic_index=self.draw(f"{name}_sersic_index", 0.7, 3),
                flux=flux,
            )
        )

    def disc(self, axis_ratio: float) -> tuple[np.ndarray, np.ndarray]:
        """Radius and azimuth of each pixel, in the plane of a disc inclined to this axis ratio."""
        axis = (np.arange(self.size, dtype=np.float32) - (self.size - 1) / 2) * self.pixel_scale
        x, y = axis - self.x, axis[:, None] - self.y
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        u, v = cos * x + sin * y, (cos * y - sin * x) / axis_ratio
        return np.sqrt(u * u + v * v), np.arctan2(v, u)

    def mottled(self, light: np.ndarray, most: float) -> np.ndarray:
        """The same flux, times a log-normal random field whose width is up to `most`."""
        grain = self.draw("mottle_size", 0.2, 1.0, log=True) / self.pixel_scale
        white = self.rng.standard_normal(light.shape, np.float32)
        field = scipy.ndimage.gaussian_filter(white, grain)
        uneven = light * np.exp(field * (self.draw("mottle", 0, most) / field.std()))
        return uneven * (light.sum() / uneven.sum())

    def _light(self, profile: Sersic) -> np.ndarray:
        return render(Scene((profile,)), self.size, self.pixel_scale, _SAMPLING)


def _lrg(canvas: Canvas, flux: float = 1.0) -> list[Component]:
    radius = canvas.draw("radius", *canvas.priors.radius, log=True)
    axis_ratio = canvas.draw("axis_ratio", 0.5, 1)
    index = canvas.draw("sersic_index", *canvas.priors.sersic_index)
    return [Component(canvas.central(radius, axis_ratio, index, flux), "old")]


def _spiral(canvas: Canvas) -> list[Component]:
    """A bulge, and an exponential disc with logarithmic arms."""
    radius, axis_ratio = canvas.draw("radius", 1, 3, log=True), canvas.draw("axis_ratio", 0.2, 1)
    bulge, strength = canvas.draw("bulge_share", 0.05, 0.4), canvas.draw("arm_strength", 0.2, 1)
    arms, pitch = math.floor(canvas.draw("arms", 2, 3.4)), canvas.draw("pitch", 0.2, 0.6)
    sense = math.copysign(1, canvas.draw("sense", -1, 1))
    canvas.values |= {"arms": arms, "sense": sense}
    r, azimuth = canvas.disc(axis_ratio)
    winding = sense * np.log(r / radius + 0.2) / math.tan(pitch)
    wave = np.cos(arms * (azimuth - winding) + canvas.draw("phase", 0, math.tau))
    pattern = 1 + strength * np.tanh(2 * r / radius) ** 2 * (0.4 * (1 + wave) * (1 + wave) ** 2 - 1)
    return [
        Component(canvas.central(radius / 4, math.sqrt(axis_ratio), 2, bulge), "old"),
        Component(canvas.central(radius, axis_ratio, 1, 1 - bulge) * pattern, "young"),
    ]


def _ring(canvas: Canvas) -> list[Component]:
    """An old core, in a lopsided star-forming ring with a faint disc between them."""
    radius, axis_ratio = canvas.draw("radius", 1.8, 5), canvas.draw("axis_ratio", 0.4, 1)
    share, width = canvas.draw("ring_share", 0.15, 0.5), canvas.draw("ring_width", 0.12, 0.3)
    r, azimuth = canvas.disc(axis_ratio)
    uneven = canvas.draw("lopsidedness", 0, 0.4) * np.cos(
        azimuth + canvas.draw("phase", 0, math.tau)
    )
    ring = np.exp(-0.5 * np.minimum(((r / radius - 1) / width) ** 2, 100)) * (1 + uneven)
    area = math.tau**1.5 * width * radius**2 * axis_ratio / canvas.pixel_scale**2
    core = canvas.central(radius / 5, math.sqrt(axis_ratio), 2.5, 0.6 * (1 - share))
    disc = canvas.central(radius / 1.5, axis_ratio, 1, 0.4 * (1 - share))
    return [Component(core + disc, "old"), Component(ring * (share / area), "young")]


def _merger(canvas: Canvas) -> list[Component]:
    """Two close nuclei, and a tidal tail that unwinds from them."""
    second, share = canvas.draw("partner_share", 0.15, 0.4), canvas.draw("tail_share", 0.05, 0.2)
    reach, curl = canvas.draw("tail_length", 2.5, 7), canvas.draw("tail_curl", -2, 2)
    r, azimuth = canvas.disc(1.0)
    off_track = 1 - np.cos(azimuth - canvas.draw("phase", 0, math.tau) - curl * r / reach)
    tail = np.exp(-np.minimum(off_track * (r / (0.4 + 0.1 * r)) ** 2 + (r / reach) ** 4, 50))
    return [
        *_lrg(canvas, 1 - second - share),
        Component(canvas.partner("partner", (0.8, 3), second), "old"),
        Component(tail * (share / tail.sum()), "young"),
    ]


def _companion(canvas: Canvas) -> list[Component]:
    """An LRG with a blue galaxy where an arc could lie."""
    share = canvas.draw("partner_share", 0.02, 0.3, log=True)
    return [
        *_lrg(canvas, 1 - share),
        Component(canvas.partner("partner", (1.2, 5), share), "young"),
    ]


def _clumpy(canvas: Canvas) -> list[Component]:
    """A late-type disc with little bulge, a sharp edge, one heavier side and patchy light."""
    radius, axis_ratio = canvas.draw("radius", 0.6, 3, log=True), canvas.draw("axis_ratio", 0.2, 1)
    bulge = canvas.draw("bulge_share", 0.005, 0.3, log=True)
    r, azimuth = canvas.disc(axis_ratio)
    side = np.cos(azimuth + canvas.draw("phase", 0, math.tau)) * np.tanh(r / radius)
    disc = canvas.central(radius, axis_ratio, canvas.draw("sersic_index", 0.5, 1.2), 1)
    disc *= 1 + canvas.draw("lopsidedness", 0, 0.6) * side
    disc /= 1 + (r / (radius * canvas.draw("edge", 1, 3))) ** 8
    return [
        Component(canvas.central(radius / 5, math.sqrt(axis_ratio), 1.5, bulge), "old"),
        Component(canvas.mottled(disc * ((1 - bulge) / disc.sum()), 0.8), "young"),
    ]


def _barred(canvas: Canvas) -> list[Component]:
    """A bulge and a bar, whose ends trail two patchy arms that may close into a faint ring."""
    length, axis_ratio = canvas.draw("radius", 1, 3, log=True), canvas.draw("axis_ratio", 0.45, 1)
    bulge, bar = canvas.draw("bulge_share", 0.05, 0.35), canvas.draw("bar_share", 0.15, 0.45)
    r, azimuth = canvas.disc(axis_ratio)
    r, azimuth = r / length, azimuth - canvas.draw("phase", 0, math.pi)
    along, across = r * np.cos(azimuth), r * np.sin(azimuth) / canvas.draw("bar_width", 0.25, 0.6)
    beam = np.exp(-np.minimum(3 * np.hypot(along, across) ** 1.5, 50))
    turns = math.copysign(1 / canvas.draw("pitch", 0.12, 0.5), canvas.draw("sense", -1, 1))
    wave = (1 + np.cos(2 * (azimuth - turns * np.log(np.maximum(r, 0.9))))) / 2
    arms = np.tanh(r**4) * np.exp(-np.minimum((r / canvas.draw("edge", 1.1, 2)) ** 3, 50))
    arms *= 1 - canvas.draw("arm_strength", 0.3, 1) * (1 - wave**2)
    disc = canvas.central(length, axis_ratio, 1, 1)
    disc += arms * (canvas.draw("arms_over_disc", 0.2, 3, log=True) / arms.sum())
    centre = canvas.central(length / 5, math.sqrt(axis_ratio), 2, bulge)
    return [
        Component(centre + beam * (bar / beam.sum()), "old"),
        Component(canvas.mottled(disc * ((1 - bulge - bar) / disc.sum()), 0.5), "young"),
    ]


def _star(canvas: Canvas) -> list[Component]:
    hot = canvas.draw("hot_share", 0, 1)
    point = canvas.central(canvas.pixel_scale / 10, 1, 0.5, 1)
    point /= point.sum()
    return [Component(point * (1 - hot), "old"), Component(point * hot, "young")]


GALAXY_KINDS: dict[str, Callable[[Canvas], list[Component]]] = {
    "lrg": _lrg,
    "spiral": _spiral,
    "ring": _ring,
    "merger": _merger,
    "companion": _companion,
    "star": _star,
    "clumpy": _clumpy,
    "barred": _barred,
}

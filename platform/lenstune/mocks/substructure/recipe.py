"""The settings of the substructure mocks (Alexander et al. 2021, Table 1)."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from lenstune.lensing.distances import MAX_REDSHIFT, einstein_radius
from lenstune.lensing.noise import MIN_SKY_ELECTRONS
from lenstune.mocks.engines import Engine
from lenstune.mocks.priors import (
    AxisRatios,
    BlobPriors,
    Fractions,
    NonNegativeRange,
    PositiveRange,
    Quantiles,
    Range,
    SersicIndices,
    Shears,
)
from lenstune.settings import Preset, Settings
from lenstune.stamps.grid import MAX_STAMP_SIZE, Grid

__all__ = ["REFERENCE_PIXEL", "GalaxyPriors", "SubhaloPriors", "SubstructureRecipe"]

# S/N and sky are stated for a pixel of this side in arcsec, so every grid sees the same exposure.
REFERENCE_PIXEL = 0.05

type Redshifts = Range[Annotated[float, Field(gt=0, le=MAX_REDSHIFT)]]


class LensLightPriors(Settings):
    """The lens galaxy, which has its halo's shape. `brightness` is its peak over the ring's."""

    brightness: NonNegativeRange = (0.0, 0.0)
    radius: Range[Annotated[float, Field(ge=0.05)]] = (0.5, 1.2)
    sersic_index: SersicIndices = (4.0, 4.0)


class DomainPriors(Settings):
    """What may differ between the domains.

    `einstein_radius` replaces the one that the redshifts give, and `halo_axis_ratio` replaces
    `halo.axis_ratio`. `seeing` is the FWHM of a Moffat PSF that replaces the Airy pattern: if that
    is elliptical, the geometric mean of its axes. `noise_correlation` is the σ of a Gaussian that
    smooths the noise, and leaves each pixel's variance as it was.
    """

    lens_redshift: Redshifts
    source_redshift: Redshifts
    snr: Quantiles
    einstein_radius: Quantiles | None = None
    seeing: Quantiles | None = None
    psf_axis_ratio: Range[Annotated[float, Field(ge=0.5, le=1)]] = (1.0, 1.0)
    psf_angle: Range[float] = (0.0, math.pi)
    noise_correlation: NonNegativeRange = (0.0, 0.0)
    lens_light: LensLightPriors = LensLightPriors()
    halo_axis_ratio: AxisRatios | None = None
    blobs: BlobPriors = BlobPriors(
        count=(0, 0), radius=(0.1, 0.3), flux=(0.02, 0.1), sersic_index=(1.0, 1.0)
    )

    @model_validator(mode="after")
    def _keep_the_source_behind(self) -> Self:
        if self.source_redshift[0] <= self.lens_redshift[1]:
            raise ValueError(
                f"source_redshift starts at {self.source_redshift[0]:g} and lens_redshift reaches "
                f"{self.lens_redshift[1]:g}, but a source must lie behind its lens"
            )
        return self

    @model_validator(mode="after")
    def _keep_the_airy_pattern_round(self) -> Self:
        if self.psf_axis_ratio[0] < 1 and not self.seeing:
            raise ValueError("psf_axis_ratio is that of a Moffat PSF, so give a seeing too")
        return self


class HaloPriors(Settings):
    """`mass` is in solar masses within the Einstein ring, and includes the substructure."""

    mass: PositiveFloat = 1e12
    axis_ratio: AxisRatios = (1.0, 1.0)
    shear: Shears = (0.0, 0.3)


class GalaxyPriors(Settings):
    """The lensed galaxy. `offset` is its distance from the halo's centre."""

    offset: NonNegativeRange = (0.0, 0.5)
    radius: PositiveRange = (0.25, 1.0)
    axis_ratio: AxisRatios = (0.4, 1.0)
    sersic_index: SersicIndices = (1.5, 1.5)


class SubhaloPriors(Settings):
    """A Poisson number of point masses, with dN/dm proportional to m^slope."""

    mean_count: float = Field(default=25.0, ge=0, le=10_000)
    offset: NonNegativeRange = (0.0, 2.0)
    mass: PositiveRange = (1e6, 1e10)
    slope: float = Field(default=-0.9, ge=-5, le=5)

    def masses(self, quantiles: np.ndarray) -> np.ndarray:
        (low, high), power = self.mass, self.slope + 1
        if abs(power) < 1e-6:
            return low * (high / low) ** quantiles
        return low * (1 + quantiles * ((high / low) ** power - 1)) ** (1 / power)


class VortexPriors(Settings):
    """`scatter` is the standard deviation of each coordinate of the vortex's centre."""

    scatter: NonNegativeFloat = 0.5
    length: PositiveRange = (0.5, 2.0)
    mass_fraction: Fractions = (0.03, 0.055)


class SubstructureRecipe(Settings):
    """Lengths are in arcsec, and a pair is the range of a uniform draw.

    `source` and `target` hold what differs between the domains, and `domain` chooses one. The
    mocks have no colour, so `band` is only a name.
    """

    domain: Literal["source", "target"] = "source"
    engine: Engine = "fast"
    size: int = Field(default=150, ge=8, le=MAX_STAMP_SIZE)
    pixel_scale: PositiveFloat = 0.05
    band: str = Field(default="r", min_length=1)
    psf_first_zero: PositiveFloat = 0.25
    sky_electrons: float = Field(default=100.0, ge=MIN_SKY_ELECTRONS)
    source: DomainPriors = DomainPriors(
        lens_redshift=(0.5, 0.5), source_redshift=(1.0, 1.0), snr=(20.0, 20.0)
    )
    target: DomainPriors = DomainPriors(
        lens_redshift=(0.4, 0.6), source_redshift=(0.8, 1.2), snr=(10.0, 30.0)
    )
    halo: HaloPriors = HaloPriors()
    galaxy: GalaxyPriors = GalaxyPriors()
    subhalos: SubhaloPriors = SubhaloPriors()
    vortex: VortexPriors = VortexPriors()

    @classmethod
    def preset(cls, name: Preset, domain: Literal["source", "target"] = "source") -> Self:
        size, pixel_scale = {"smoke": (32, 0.2), "quick": (64, 0.1), "paper": (150, 0.05)}[name]
        return cls(domain=domain, size=size, pixel_scale=pixel_scale)

    @property
    def domain_priors(self) -> DomainPriors:
        return self.source if self.domain == "source" else self.target

    @property
    def einstein_radii(self) -> tuple[float, ...]:
        """The quantiles that were given, or else the least and greatest that the redshifts give."""
        domain = self.domain_priors
        redshifts = zip(domain.lens_redshift[::-1], domain.source_redshift, strict=True)
        from_redshifts = (einstein_radius(self.halo.mass, *pair) for pair in redshifts)
        return domain.einstein_radius or tuple(from_redshifts)

    @property
    def grid(self) -> Grid:
        return Grid(bands=(self.band,), size=self.size, pixel_scale=self.pixel_scale)

    @model_validator(mode="after")
    def _refuse_the_impossible(self) -> Self:
        typical = self.subhalos.masses(np.linspace(0, 1, 1001)).mean() * self.subhalos.mean_count
        if typical > self.halo.mass / 2:
            raise ValueError(
                f"subhalos.mass and subhalos.mean_count put about {typical:.2g} solar masses in "
                f"subhalos, which is over half of halo.mass"
            )
        if self.psf_first_zero > self.size * self.pixel_scale:
            raise ValueError("psf_first_zero is wider than the whole stamp")
        if (seeing := self.domain_priors.seeing) and seeing[-1] > self.size * self.pixel_scale / 2:
            raise ValueError(f"{self.domain}.seeing is wider than half of the stamp")
        if self.domain_priors.noise_correlation[1] > self.size * self.pixel_scale / 16:
            raise ValueError(f"{self.domain}.noise_correlation is over a sixteenth of the stamp")
        reach = self.einstein_radii[-1] + self.galaxy.offset[1]
        if reach > (half := self.size * self.pixel_scale / 2):
            given = self.domain_priors.einstein_radius
            keys = f"{self.domain}.einstein_radius" if given else "halo.mass, the redshifts"
            raise ValueError(
                f"{keys} and galaxy.offset put the ring up to {reach:.3g}″ from "
                f"the centre, and the stamp's edge is at {half:.3g}″. Raise size, or shrink them"
            )
        return self

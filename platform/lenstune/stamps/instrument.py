"""What a telescope does to the sky."""

from pydantic import PositiveFloat

from lenstune.settings import Settings

__all__ = ["Band", "Instrument"]


class Band(Settings):
    """`seeing` is the PSF's FWHM in arcsec, and `depth` the AB magnitude of 5σ in a 2″ aperture."""

    seeing: PositiveFloat | None = None
    depth: float | None = None


class Instrument(Settings):
    name: str
    pixel_scale: PositiveFloat
    bands: dict[str, Band]

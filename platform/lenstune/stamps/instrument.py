"""What a telescope does to the sky."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat, field_validator

from lenstune.errors import UserError, suggestion
from lenstune.settings import Settings, read_yaml
from lenstune.storage.places import locate

__all__ = ["Band", "Instrument", "load_instrument"]

MAX_PSF_SIZE = 255

_BUILT_IN = Path(__file__).with_name("instruments")


class Band(Settings):
    """`seeing` is the PSF's FWHM in arcsec, and `depth` the AB magnitude of 5σ in a 2″ aperture.

    From mock to mock, ln(seeing) scatters by `seeing_scatter` and the depth by `depth_scatter`.
    `sky` is the electrons that a square arcsec of sky gave in the whole exposure, which sets the
    photon noise. `filter` names a speclite curve. `psf` is the image of a star at the instrument's
    pixel scale, to use in place of a Moffat profile.
    """

    seeing: PositiveFloat | None = None
    depth: float | None = Field(default=None, gt=-30, lt=60)
    seeing_scatter: float = Field(default=0.12, ge=0, le=0.5)
    depth_scatter: float = Field(default=0.2, ge=0, le=2)
    sky: PositiveFloat = 1e5
    filter: str | None = None
    psf: tuple[tuple[float, ...], ...] | None = Field(default=None, repr=False)

    @field_validator("psf")
    @classmethod
    def _refuse_what_is_no_star(cls, psf: Any) -> Any:
        if psf is None:
            return None
        sides = {len(psf), *map(len, psf)}
        if len(set(map(len, psf))) != 1 or not 3 <= min(sides) <= max(sides) <= MAX_PSF_SIZE:
            raise ValueError(f"a PSF is one image of 3 to {MAX_PSF_SIZE} px a side")
        image = np.array(psf)
        peak = np.array(np.unravel_index(image.argmax(), image.shape))
        if image.sum() <= 0 or np.abs(peak - (np.array(image.shape) - 1) / 2).max() > 1:
            raise ValueError("the star is faint or off centre. Put it in the middle of the image")
        return psf


class Instrument(Settings):
    name: str
    pixel_scale: PositiveFloat
    bands: dict[str, Band]

    @field_validator("bands")
    @classmethod
    def _lower_the_case(cls, bands: dict[str, Band]) -> dict[str, Band]:
        lowered = {name.lower(): band for name, band in bands.items()}
        if not bands or len(lowered) < len(bands):
            raise ValueError("give at least one band, and each only once")
        return lowered


def load_instrument(name_or_file: str) -> Instrument:
    """A built-in survey, or a YAML file in which `psf` names a FITS image beside it."""
    built_in = {path.stem: path for path in _BUILT_IN.glob("*.yaml")}
    path = built_in.get(name_or_file.strip().lower(), locate(name_or_file))
    if not path.suffix and not path.is_file():
        raise UserError(
            f"There is no instrument {name_or_file}. {suggestion(name_or_file.lower(), built_in)}"
        )
    values = read_yaml(path)
    if isinstance(values, dict):
        values.setdefault("name", path.stem)
        for band in values["bands"].values() if isinstance(values.get("bands"), dict) else ():
            if isinstance(band, dict) and isinstance(band.get("psf"), str):
                band["psf"] = _read_psf(path.parent / band["psf"])
    instrument = Instrument.parse(values, str(path))
    bands = {
        name: _with_seeing(band, instrument.pixel_scale) for name, band in instrument.bands.items()
    }
    return instrument.model_copy(update={"bands": bands})


def _with_seeing(band: Band, pixel_scale: float) -> Band:
    from lenstune.lensing.psf import measure_fwhm

    if band.psf is None or band.seeing is not None:
        return band
    return band.model_copy(update={"seeing": measure_fwhm(np.array(band.psf)) * pixel_scale})


def _read_psf(path: Path) -> Any:
    from astropy.io import fits

    try:
        image = np.squeeze(fits.getdata(path)).astype(float)
    except (OSError, IndexError, TypeError, ValueError) as error:
        raise UserError(f"{path} cannot be read as the FITS image of a PSF: {error}") from None
    if image.ndim != 2 or not np.isfinite(image).all():
        raise UserError(f"{path} must be one image with finite pixels, to be a PSF.")
    return image.tolist()

"""Where the sky falls on an image."""

import re
import warnings
from dataclasses import dataclass
from threading import Lock
from typing import Self

import numpy as np
from astropy.coordinates import FK5, ICRS, BaseCoordinateFrame, SkyCoord
from astropy.io.fits import Header
from astropy.utils.exceptions import AstropyWarning
from astropy.wcs import WCS, Wcsprm
from astropy.wcs.utils import wcs_to_celestial_frame

from lenstune.stamps.sphere import ARCSEC, sky_angles, unit_vectors

__all__ = ["Astrometry"]

_SCALE_KEYS = ("CD1_1", "CD1_2", "CDELT1", "PC1_1", "PC1_2")
# SIP polynomials, and the lookup tables that HST's exposures add to them.
_SIP_KEYS = re.compile(r"[AB]P?_(ORDER|\d+_\d+)|(CPDIS|D2IM|DP\d|AXISCORR).*")
# Those, and the terms that SCAMP and IRAF write.
_DISTORTION_KEYS = re.compile(rf"{_SIP_KEYS.pattern}|(PV\d|PROJP|CQDIS|DQ\d|WAT\d).*")
# wcslib rewrites a WCS while it uses it, and two threads may be cutting from one image.
_WCSLIB = Lock()


@dataclass(frozen=True)
class Astrometry:
    """Maps between ICRS degrees and pixels, counted from 0 as (x, y)."""

    wcs: WCS
    system: BaseCoordinateFrame | None
    pixel_scale: float
    longitude_axis: int

    @classmethod
    def from_header(cls, header: Header) -> Self | None:
        # With no scale, wcslib would assume pixels a degree wide.
        if "CTYPE1" not in header or not any(key in header for key in _SCALE_KEYS):
            return None
        with warnings.catch_warnings(action="ignore", category=AstropyWarning):
            wcs = _read_wcs(_in_standard_degrees(header))
        if not wcs.has_celestial:
            return None
        system = wcs_to_celestial_frame(wcs)
        # FK5 at J2000 is within 0.03″ of ICRS, and surveys tied to Gaia still write it.
        if isinstance(system, ICRS) or system.is_equivalent_frame(FK5()):
            system = None
        area = abs(np.linalg.det(wcs.pixel_scale_matrix))
        return cls(wcs, system, float(np.sqrt(area) * 3600), int(wcs.wcs.lng))

    def to_pixels(self, ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
        if self.system is not None:
            there = SkyCoord(ra, dec, unit="deg").transform_to(self.system).spherical
            ra, dec = there.lon.deg, there.lat.deg
        world = np.column_stack([ra, dec] if self.longitude_axis == 0 else [dec, ra])
        with _WCSLIB:
            return self.wcs.all_world2pix(world, 0, quiet=True)

    def to_sky(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with _WCSLIB:
            world = self.wcs.all_pix2world(np.asarray(pixels, float), 0)
        longitude, latitude = world[:, self.longitude_axis], world[:, 1 - self.longitude_axis]
        if self.system is None:
            return longitude, latitude
        here = SkyCoord(longitude, latitude, unit="deg", frame=self.system).icrs
        return here.ra.deg, here.dec.deg

    def locate(self, ra: np.ndarray, dec: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each position's pixel, as (n, 2), and its Jacobian, as (n, 2, 2).

        The Jacobian's columns are the moves in pixels for an arcsec west and an arcsec north.
        """
        here = unit_vectors(ra, dec)
        west = unit_vectors(ra - 90, np.zeros_like(dec))
        north = np.cross(west, here)
        # A baseline of several arcsec, as the inverse of a distorted WCS is good only to 1e-4 px.
        step = 5 * ARCSEC
        probes = [here, here + step * west, here - step * west]
        probes += [here + step * north, here - step * north]
        pixels = self.to_pixels(*sky_angles(np.concatenate(probes))).reshape(5, -1, 2)
        moves = np.stack([pixels[1] - pixels[2], pixels[3] - pixels[4]], axis=-1)
        return pixels[0], moves * ARCSEC / (2 * step)


def _read_wcs(header: Header) -> WCS:
    """Astropy goes through a header four times to find distortions, which coadded tiles lack."""
    if any(map(_DISTORTION_KEYS.fullmatch, header)):
        return WCS(_without_stale_terms(header), naxis=2)
    wcs = WCS(naxis=2)
    wcs.wcs = Wcsprm(header.tostring(endcard=False, padding=False).encode(), relax=True).sub(2)
    wcs.fix()
    wcs.wcs.set()
    return wcs


def _in_standard_degrees(header: Header) -> Header:
    """wcslib mends such a unit as `DEGREES` only after it has refused the header for it."""
    for key in ("CUNIT1", "CUNIT2"):
        unit = str(header.get(key, "")).strip()
        if unit != "deg" and unit.lower() in ("deg", "degree", "degrees"):
            (header := header.copy())[key] = "deg"
    return header


def _without_stale_terms(header: Header) -> Header:
    """A drizzled image can keep the SIP terms of its exposures, and astropy would apply them."""
    if str(header["CTYPE1"]).strip().endswith("-SIP") or not any(map(_SIP_KEYS.fullmatch, header)):
        return header
    return Header([card for card in header.cards if not _SIP_KEYS.fullmatch(card.keyword)])

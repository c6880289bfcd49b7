"""The settings of the finder's mocks. Lengths are in arcsec, and a pair is the range of a draw."""

import math
from bisect import bisect
from collections.abc import Collection
from itertools import accumulate
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from lenstune.errors import UserError
from lenstune.lensing.dust import EXTINCTION
from lenstune.lensing.psf import fineness_for
from lenstune.mocks.engines import Engine
from lenstune.mocks.finder.colours import MAX_REDSHIFT
from lenstune.mocks.priors import (
    AxisRatios,
    BlobPriors,
    Counts,
    NonNegativeRange,
    PositiveRange,
    Range,
    SersicIndices,
    Shears,
)
from lenstune.settings import Preset, Settings
from lenstune.stamps.grid import Grid
from lenstune.stamps.instrument import Band, Instrument

__all__ = ["FinderRecipe", "GroupPriors", "HostPriors"]


# Seeing in arcsec below which an instrument resolves rings that the paper's priors leave out.
_SHARP = 0.35
# What stands in for a seeing that is not known.
_GOOD_SEEING = 0.7

# Set by eye against, and then by trials on, 247 lens candidates of the Legacy Surveys.
_SKY: dict[str, object] = {
    "like_the_sky": True,
    "contrast": (0.02, 0.5),
    "log_contrast": True,
    "contrast_span": 4,
    "lens.follows_host": 0.4,
    "groups.share": 0.45,
    "source": {"radius": (0.1, 0.5), "on_caustic": 0.85, "age": (0, 0.8)},
    "neighbours.density": (0, 20),
    "min_arc_snr": 25,
    "artefacts": {
        "poor_seeing": 0.1,
        "star": 0.3,
        "trail": 0.08,
        "gradient": 0.1,
        "missing_band": 0.08,
    },
}

type Share = Annotated[float, Field(ge=0, le=1)]
type Redshifts = Range[Annotated[float, Field(ge=0, le=MAX_REDSHIFT)]]


class LensPriors(Settings):
    """`einstein_radius` and `field_variance` are drawn in the logarithm.

    `follows_host` is the correlation of the Einstein radius with the host's brightness, in rank.
    """

    einstein_radius: PositiveRange = (1.0, 5.0)
    follows_host: Share = 0.0
    axis_ratio: AxisRatios = (0.3, 1.0)
    shear: Shears = (0.0, 0.05)
    field_variance: NonNegativeRange = (1e-4, 1e-1)
    field_slope: float = Field(default=-6.0, ge=-10, le=-4)

    @model_validator(mode="after")
    def _keep_the_logarithm_finite(self) -> Self:
        if self.field_variance[0] == 0 < self.field_variance[1]:
            raise ValueError("field_variance is drawn in the logarithm, so only [0, 0] can hold 0")
        return self


class GroupPriors(Settings):
    """That `share` of both classes are in a group, whose members have the host's colour.

    Its `einstein_radius` is drawn in the logarithm, as far as the stamp has room for it, and so is
    each member's peak over the host's, its `contrast`. The halo's centre scatters about the host by
    `miscentring` Einstein radii.
    """

    share: Share = 0.0
    einstein_radius: PositiveRange = (3.0, 10.0)
    members: Counts = (1, 7)
    contrast: PositiveRange = (0.1, 1.3)
    miscentring: Share = 0.15


class ArtefactPriors(Settings):
    """The share of both classes that is given each."""

    poor_seeing: Share = 0.0
    star: Share = 0.0
    trail: Share = 0.0
    gradient: Share = 0.0
    missing_band: Share = 0.0


class SourcePriors(Settings):
    """`radius` is drawn in the logarithm. `dust` is the width of the half-normal E(B-V).

    The share `on_caustic` lies on the tangential caustic, and makes the longest arcs.
    """

    on_caustic: Share = 0.0
    radius: PositiveRange = (0.2, 0.6)
    axis_ratio: AxisRatios = (0.3, 1.0)
    sersic_index: SersicIndices = (0.5, 5.0)
    redshift: Redshifts = (0.0, 3.0)
    age: Range[Share] = (0.0, 1.0)
    dust: NonNegativeFloat = 0.1
    magnitude_scatter: NonNegativeFloat = 0.1


class Kinds(Settings):
    """The relative numbers of each kind among the synthetic contaminants."""

    spiral: NonNegativeFloat = 0.4
    ring: NonNegativeFloat = 0.1
    merger: NonNegativeFloat = 0.15
    companion: NonNegativeFloat = 0.25
    star: NonNegativeFloat = 0.1
    clumpy: NonNegativeFloat = 0.0
    barred: NonNegativeFloat = 0.0

    @model_validator(mode="after")
    def _need_one(self) -> Self:
        if not any(dict(self).values()):
            raise ValueError("at least one kind needs a number above 0")
        return self

    def draw(self, rng: np.random.Generator) -> str:
        names, numbers = zip(*self, strict=True)
        ends = list(accumulate(numbers))
        return str(names[bisect(ends, rng.random() * ends[-1])])


class HostPriors(Settings):
    """Synthetic galaxies. `radius` and `sersic_index` are those of LRGs.

    `assumed_depth` stands in for a band whose depth is not known.
    """

    magnitude: Range[float] = (17.5, 20.5)
    redshift: Redshifts = (0.15, 0.5)
    radius: PositiveRange = (0.5, 2.2)
    sersic_index: SersicIndices = (2.5, 5.0)
    miscentring: NonNegativeFloat = 0.05
    assumed_depth: float = 25.0
    kinds: Kinds = Kinds()


class NeighbourPriors(Settings):
    """Unlensed galaxies added to both classes alike.

    `density` is per square arcminute. `contrast` is roughly a neighbour's peak over the host's,
    and like `radius` is drawn in the logarithm. None lies nearer the centre than `clearance`.
    """

    density: Range[Annotated[float, Field(ge=0, le=2000)]] = (0.0, 80.0)
    contrast: PositiveRange = (0.02, 0.8)
    radius: PositiveRange = (0.1, 0.9)
    clearance: NonNegativeFloat = 1.2


class HostMix(Settings):
    """The share of each class whose central galaxy is a contaminant and not an LRG.

    `weighting` says whether each of several sets, or each of their stamps, is equally likely.
    Each real contaminant is moved to `distance` times its own, drawn in the logarithm.
    """

    non_lens: Share = 0.4
    lens: Share = 0.4
    weighting: Literal["set", "stamp"] = "set"
    distance: Range[Annotated[float, Field(ge=1, le=10)]] = (1.0, 1.0)


class FinderRecipe(Settings):
    """`contrast` is the arc's peak over the host's, in the reference band.

    Its range is raised for an arc that would otherwise have an S/N below `min_arc_snr`, and keeps
    its ends up to `contrast_span` times apart. With `log_contrast` it is drawn in the logarithm.
    `like_the_sky` says that the other settings start from those of `with_sky`.
    `host_seeing` is that of real hosts which are sharper than the instrument, and need finer arcs.
    """

    instrument: Instrument
    grid: Grid
    engine: Engine = "fast"
    like_the_sky: bool = False
    host_seeing: PositiveFloat | None = None
    contrast: NonNegativeRange = (0.02, 0.3)
    log_contrast: bool = False
    min_arc_snr: NonNegativeFloat = 15.0
    contrast_span: float = Field(default=1.0, ge=1)
    lens: LensPriors = LensPriors()
    groups: GroupPriors = GroupPriors()
    source: SourcePriors = SourcePriors()
    blobs: BlobPriors = BlobPriors()
    hosts: HostPriors = HostPriors()
    neighbours: NeighbourPriors = NeighbourPriors()
    contaminants: HostMix = HostMix()
    artefacts: ArtefactPriors = ArtefactPriors()

    @classmethod
    def preset(
        cls, name: Preset, instrument: Instrument, bands: tuple[str, ...] | None = None
    ) -> Self:
        usual = tuple(
            band for band in ("gri" if name == "paper" else "r") if band in instrument.bands
        )
        bands = bands or usual or tuple(instrument.bands)[:1]
        values: dict[str, object] = {"instrument": instrument}
        used = (band for key, band in instrument.bands.items() if key in bands)
        if any((band.seeing or _SHARP) < _SHARP for band in used):
            size, scale = {"smoke": (32, 0.2), "quick": (72, 0.1), "paper": (101, 0.1)}[name]
            values["lens"] = {"einstein_radius": (0.5, 2.5)}
        else:
            size, scale = {"smoke": (32, 0.4), "quick": (48, 0.3), "paper": (101, 0.2)}[name]
        values["grid"] = {"bands": bands, "size": size, "pixel_scale": scale}
        if name == "paper":
            values["min_arc_snr"], values["neighbours"] = 0, {"density": 0}
            values["contaminants"] = {"non_lens": 0.8, "lens": 0}
        return cls.parse(values, f"Mocks for {instrument.name}")

    def with_sky(self, given: Collection[str] = ()) -> Self:
        """With a wider field, groups, fainter and thinner arcs, and artefacts.

        `given` are the keys that the user goes on to set, which must mean what they say.
        """
        heads = {key.removesuffix(".low").removesuffix(".high") for key in given}
        sky = _SKY | ({"groups.share": 0} if "lens.einstein_radius" in heads else {})
        sky |= {"log_contrast": False, "contrast_span": 1} if "contrast" in heads else {}
        seeing = min(band.seeing or _SHARP for band in self.bands.values())
        if seeing < _SHARP:
            return self.changed(sky | {"grid.size": 96, "groups.einstein_radius": (2.0, 4.0)})
        # A finder for sharp images then fits in the 20″ stamps that such surveys usually cut.
        size, scale = (72, 0.35) if seeing >= 1 else (64, 0.3)
        return self.changed(sky | {"grid.size": size, "grid.pixel_scale": scale})

    @property
    def pixel_scale(self) -> float:
        return self.grid.known_scale("The finder's grid")

    @property
    def fineness(self) -> int:
        """Points to a pixel's side on the grid where light is kept until it meets the PSF."""
        sharpest = min(
            min(band.seeing or _GOOD_SEEING, self.host_seeing or math.inf)
            * math.exp(-band.seeing_scatter)
            for band in self.bands.values()
        )
        fwhm = sharpest / self.pixel_scale
        # A bright galaxy's centre is a larger share of a small stamp, and refining one is cheap.
        return max(fineness_for(fwhm), 2 if self.grid.size < 56 and fwhm < 3.4 else 1)

    @property
    def spacing(self) -> float:
        """That of the fine grid."""
        return self.pixel_scale / self.fineness

    @property
    def bands(self) -> dict[str, Band]:
        return {name: self.instrument.bands[name] for name in self.grid.bands}

    @property
    def may_turn_hosts(self) -> bool:
        """Not under a PSF image, which would then point one way in a host and another in arcs."""
        return all(band.psf is None for band in self.bands.values())

    @property
    def reference_band(self) -> str:
        """The band in which brightness is set."""
        return "r" if "r" in self.grid.bands else self.grid.bands[0]

    def seeing(self, band: str) -> float:
        if (seeing := self.instrument.bands[band].seeing) is None:
            raise UserError(
                f"The instrument {self.instrument.name} has no seeing for band {band}. "
                "Name a survey, or a file that has it, with --instrument."
            )
        return seeing

    def psf_reach(self, seeing: float | np.ndarray) -> np.ndarray:
        """The radius in pixels that holds 99% of the light of a PSF this wide."""
        return np.ceil(2.5 * seeing / self.pixel_scale).astype(int)

    @model_validator(mode="after")
    def _refuse_the_impossible(self) -> Self:
        if missing := [band for band in self.grid.bands if band not in self.instrument.bands]:
            raise ValueError(
                f"the instrument has no band {', '.join(missing)}. "
                f"It has: {', '.join(self.instrument.bands)}."
            )
        if len(self.grid.bands) > 1 and (odd := set(self.grid.bands) - set(EXTINCTION)):
            raise ValueError(
                f"there are no colours for band {', '.join(sorted(odd))}. Use it alone, or choose "
                f"from: {', '.join(EXTINCTION)}."
            )
        if self.log_contrast and self.contrast[0] == 0 < self.contrast[1]:
            raise ValueError("with log_contrast, only a contrast of [0, 0] can hold 0")
        if self.grid.pixel_scale is None:
            raise ValueError("grid.pixel_scale must be given")
        if self.lens.einstein_radius[1] > (half := self.grid.size * self.grid.pixel_scale / 2):
            raise ValueError(
                f"lens.einstein_radius reaches {self.lens.einstein_radius[1]:g}″, and the stamp's "
                f"edge is {half:.3g}″ from its centre. Use larger stamps or smaller rings."
            )
        return self

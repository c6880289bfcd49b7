"""Candidates' patches, from the survey images or the stamps that were scored."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np

from lenstune.errors import UserError
from lenstune.imaging.stretches import named_stretch
from lenstune.review.export.candidates import Candidates
from lenstune.review.export.patch import Patch, Seeing
from lenstune.review.export.survey_patches import SEEINGS, SurveyPatches
from lenstune.review.scored_images import find_pixels, tiles_of
from lenstune.review.stamp_pixels import StampPixels
from lenstune.review.survey_pixels import SurveyPixels
from lenstune.stamps.grid import Grid
from lenstune.stamps.instrument import Band, load_instrument
from lenstune.stamps.sphere import friends_of_friends
from lenstune.stamps.stamp_set import StampSet
from lenstune.survey.images.index import ImageIndex
from lenstune.survey.planning import plan_cuts
from lenstune.survey.seeing import stamps_seeing
from lenstune.survey.statuses import OK

__all__ = ["CandidatePatches"]

# A JPEG's white is not quite 1.
_CLIPPED = 0.97
# The cutouts among which to look for stars, and their greatest width in arcsec.
_SAMPLE, _SAMPLE_WIDTH = 500, 30.0
_AT_ONCE = 64

type _Found = Iterator[tuple[int, dict[str, Patch | str]]]


class CandidatePatches:
    """What is None is as it was in the scoring run."""

    def __init__(
        self,
        candidates: Candidates,
        source: str | Path | None,
        bands: Sequence[str] | None,
        zero_point: float | None,
    ) -> None:
        self._candidates, self._objects = candidates, candidates.objects
        self._options = source, bands, zero_point
        self.pixels = find_pixels(self._objects, *self._options, candidates.places)

    def __call__(self, width: float, seeing: Mapping[str, float]) -> _Found:
        """Each candidate's number, in any order, and for each band its patch or why it has none.

        A band's `seeing` in arcsec replaces whatever else is known of it.
        """
        pixels, card = self.pixels, self._objects.card
        images = pixels.index if isinstance(pixels, SurveyPixels) else self._stamps_as_images()
        if images:
            cut = SurveyPatches(images, card.grid, card.mask_bits)
            found = cut(self._candidates.ra, self._candidates.dec, width)
        else:
            found = self._stamps()
        for row, bands in found:
            for band, patch in bands.items():
                if isinstance(patch, Patch):
                    given = Seeing(seeing[band], "as given") if band in seeing else None
                    bands[band] = replace(
                        patch, seeing=given or patch.seeing or self._seeing(row, band)
                    )
            yield row, bands

    def _stamps_as_images(self) -> ImageIndex | None:
        """FITS stamps with a WCS are small survey images, and so keep their weights and pixels."""
        candidates, objects, pixels = self._candidates, self._objects, self.pixels
        assert isinstance(pixels, StampPixels)
        assert objects.card.stamps is not None
        reading, grid = objects.card.stamps.reading, pixels.grid
        if not reading or reading.stretch or np.isnan(candidates.ra).any():
            return None
        # Only for the check that they are still the stamps that were scored.
        for _ in pixels.cut(candidates.places, grid):
            pass
        with suppress(UserError):
            images = tiles_of(objects, candidates.places, pixels.source, grid.bands)
            images = images or ImageIndex.find(pixels.source, grid.bands, reading.zero_point)
            frames = [
                replace(f, zero_point=reading.zero_point) if f.zero_point is None else f
                for f in images.only(grid.bands).frames
            ]
            if (plan_cuts(candidates.ra, candidates.dec, images, grid).status == OK).all():
                return replace(images, frames=tuple(frames))
        return None

    def _stamps(self) -> _Found:
        pixels, places = self.pixels, self._candidates.places
        assert isinstance(pixels, StampPixels)
        grid = pixels.grid.model_copy(update={"bands": pixels.bands})
        stretch, was_cut = self._recipe.get("stretch"), "images" in self._recipe
        caveat = "Resampled when the stamp was cut." * was_cut
        if stretch:
            caveat = "From an 8-bit picture whose stretch was undone: for a rough model only."
        for rows in map(list, batched(range(len(places)), _AT_ONCE)):
            cut = pixels.cut_all(places[rows], grid)
            for n, (row, stamp) in enumerate(zip(rows, cut.pixels, strict=True)):
                if cut.status[n] != OK:
                    yield row, dict.fromkeys(grid.bands, cut.status[n])
                    continue
                filled = f" {cut.filled[n]:.2%} of it was filled in, and is not data."
                shared: dict[str, Any] = {
                    "centre": np.full(2, (grid.size - 1) / 2),
                    "jacobian": np.eye(2) / pixels.pixel_scale,
                    "origin": f"{Path(pixels.source).name}: {self._objects.ids[places[row]]}",
                    "zero_point": cut.zero_point,
                    "oriented": was_cut,
                    "caveat": (caveat + filled * bool(cut.filled[n])).strip(),
                    "clipped": _clipped(stamp, stretch) if stretch else None,
                }
                planes = zip(grid.bands, stamp, strict=True)
                yield row, {b: Patch(band=b, pixels=plane, **shared) for b, plane in planes}

    @cached_property
    def _recipe(self) -> dict[str, Any]:
        """How the stamps were made."""
        scored = self._objects.card.stamps
        assert scored is not None
        if scored.reading:
            return {"stretch": scored.reading.stretch}
        stamps = self._objects.stamps_in_memory
        return StampSet.open(self.pixels.source if stamps is None else stamps).manifest.recipe

    def _seeing(self, row: int, band: str) -> Seeing | None:
        """Where its own image does not tell."""
        if (name := f"seeing_{band}") in self._candidates.rows.colnames:
            fwhm = float(self._candidates.numbers(name)[row])
            if SEEINGS[0] < fwhm < SEEINGS[1]:
                return Seeing(round(fwhm, 3), f"the column {name}")
        if typical := self._typical_seeing.get(band):
            return Seeing(typical, "typical of the stamps, and not this one's own")
        stretch = self._recipe.get("stretch") if self._objects.card.stamps else None
        if stretch and stretch.lower().startswith("legacy"):
            usual = load_instrument("legacy").bands.get(band, Band()).seeing
            return Seeing(usual, "usual in the Legacy Surveys, and not measured") if usual else None
        return None

    @cached_property
    def _typical_seeing(self) -> dict[str, float | None]:
        objects, pixels = self._objects, self.pixels
        if isinstance(pixels, StampPixels):
            bands = pixels.instrument.bands if pixels.instrument else {}
            return {name: band.seeing for name, band in bands.items()}
        # Stamps that overlap would make a stellar locus of any one source.
        sample = np.arange(min(objects.scored, _SAMPLE))
        groups = friends_of_friends(objects.ra[sample], objects.dec[sample], _SAMPLE_WIDTH)
        places = np.unique(groups, return_index=True)[1]
        assert isinstance(pixels, SurveyPixels)
        side = np.median([min(frame.shape) for frame in pixels.index.frames])
        size = round(min(_SAMPLE_WIDTH / pixels.pixel_scale, side))
        pixels, found = find_pixels(objects, *self._options, places), {}
        for band in pixels.bands:
            grid = Grid(bands=(band,), size=size, pixel_scale=pixels.pixel_scale)
            if (usable := (cut := pixels.cut_all(places, grid)).status == OK).any():
                [found[band]] = stamps_seeing(cut.pixels[usable], pixels.pixel_scale)
        return found


def _clipped(stamp: np.ndarray, stretch: str) -> np.ndarray:
    """Where one channel was white, the undone stretch is wrong in all of them."""
    return named_stretch(stretch).apply(stamp[::-1]).max(axis=0) > _CLIPPED

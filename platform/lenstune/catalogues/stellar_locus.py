"""Finding the one width that an image's stars share."""

import numpy as np

__all__ = ["flagged_star_width", "stellar_locus"]

MIN_STARS = 6
LOCUS_WIDTH = 1.15  # the stars of one image differ in width by less than this factor
CORE_WIDTH = 1.05  # and the best measured, by less than this
GALAXY_SCATTER = 0.15  # in the logarithm of width, for a very uniform sample
MAX_CHANCE = 1e-4
COSMIC_RAY = 0.6  # of a star's width, at most


def flagged_star_width(widths: np.ndarray) -> float | None:
    """The median width of sources that are said to be stars, if half of them share it."""
    if len(widths) < MIN_STARS:
        return None
    median = float(np.median(widths))
    return median if np.median(np.abs(np.log(widths / median))) < np.log(LOCUS_WIDTH) / 2 else None


def stellar_locus(widths: np.ndarray) -> slice | None:
    """The stars among the sorted `widths` of all kinds of source: the narrowest tight group."""
    if len(widths) < MIN_STARS:
        return None
    ends = np.searchsorted(widths, widths * LOCUS_WIDTH)
    narrower = np.arange(len(widths))
    alike = ends - narrower
    next_wider = np.searchsorted(widths, widths * LOCUS_WIDTH**2) - ends
    # Galaxies have a commonest width too, but with many on either side of it.
    stellar = (alike >= MIN_STARS) & (alike >= 2 * narrower) & (alike >= 1.5 * next_wider)
    if not stellar.any():
        return None
    start = int(np.argmax(alike * stellar))
    locus = slice(start, int(ends[start]))
    ratios = widths / np.median(widths[locus])
    # Nothing but a cosmic ray is sharper than a star. If many are, the group is of small galaxies.
    sharper = np.count_nonzero((ratios > COSMIC_RAY) & (ratios < 1 / LOCUS_WIDTH))
    if sharper > max(2, alike[start] / 10):
        return None
    offsets = np.abs(np.log(ratios))
    chance = min(_chance_of_crowding(offsets, factor) for factor in (LOCUS_WIDTH, CORE_WIDTH))
    return locus if chance < MAX_CHANCE else None


def _chance_of_crowding(offsets: np.ndarray, factor: float) -> float:
    """That galaxies alone would put so many of the nearby log widths within `factor`."""
    from scipy.special import bdtrc, erf

    inner, outer = np.log(factor) / 2, 1.5 * np.log(LOCUS_WIDTH)
    within, nearby = erf(np.array([inner, outer]) / (GALAXY_SCATTER * np.sqrt(2)))
    return float(bdtrc((offsets < inner).sum() - 1, (offsets < outer).sum(), within / nearby))

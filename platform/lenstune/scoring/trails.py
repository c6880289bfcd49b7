"""Finding a satellite's trail: a straight ridge of even brightness, from one edge to another."""

from functools import cache

import numpy as np
from numba import njit

__all__ = ["has_trail"]

# In cells. A ridge is three cells wide, and the sky beside it is taken from this far off.
FLANK = 3
# A shorter line, as a share of the stamp's width, could be an arc or a galaxy in a corner.
SHORTEST = 0.5
# The S/N of a trail, and of each end. The best of the lines through empty sky has about 3.
SIGNIFICANCE, END_SIGNIFICANCE = 9.0, 3.0
# A line is judged in this many pieces. The two at its ends keep this share of its usual height.
PIECES, EVENNESS = 5, 0.65
# The share of its cells that are about as near to that height. A row of galaxies is lumpier.
LEVEL_SHARE = 0.65
# A line this many cells from the centre may be the galaxy, edge-on. Its ends must keep this share
# of the brightness of the pieces next to them.
CENTRAL, FADING = 2.0, 0.85
# Over the root of a line's length. It only spares the closer look at most stamps.
LEAST_VOTES = 1.3
_PLANES = 16


def has_trail(cells: np.ndarray) -> np.ndarray:
    """For each stamp and band of (stamps, bands, y, x), in cells about as wide as the seeing."""
    planes = np.ascontiguousarray(cells, np.float32).reshape(-1, *cells.shape[-2:])
    # A line that is nearer to the horizontal is a steep one of the transposed image.
    ridges, tilts = _ridges(np.concatenate([planes, planes.swapaxes(1, 2)]))
    sizes = np.sort(np.abs(ridges).reshape(len(ridges), ridges[0].size))
    # A quarter of Gaussian noise lies within 0.319σ. Sources may cover half of the image.
    noise = sizes[:, sizes.shape[1] // 4] / np.float32(0.319)
    lines = _likeliest_lines(ridges, noise, *_shears(cells.shape[-1]))
    found = _are_trails(lines, ridges, tilts, noise, cells.shape[1])
    return found.reshape(2, *cells.shape[:-2]).any(axis=0)


@cache
def _shears(size: int) -> tuple[np.ndarray, np.ndarray]:
    """For each slope: where each row starts once such lines are upright, and their weights."""
    shifts = np.outer(np.linspace(-1, 1, size), np.arange(size) - (size - 1) / 2)
    starts = size // 2 - np.rint(shifts).astype(np.int64)
    columns = np.arange(2 * size) - starts[..., None]
    lengths = ((columns >= 0) & (columns < size)).sum(axis=1)
    weights = (lengths >= SHORTEST * size) / np.sqrt(np.maximum(lengths, 1))
    return starts, weights.astype(np.float32)


@njit(cache=True, nogil=True)
def _ridges(planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Along rows: each cell's height above its flanks, and the sky's rise over such a distance."""
    count, size, _ = planes.shape
    ridges, tilts = np.empty_like(planes), np.empty_like(planes)
    for n in range(count):
        for y in range(size):
            row = planes[n, y]
            for x in range(size):
                middle = (row[max(x - 1, 0)] + row[x] + row[min(x + 1, size - 1)]) / 3
                if FLANK <= x < size - FLANK:
                    left, right = row[x - FLANK], row[x + FLANK]
                    ridges[n, y, x] = middle - (left + right) / 2
                    tilts[n, y, x] = (right - left) / 2
                else:
                    # With one flank, a slope passes for a ridge, so it counts for more.
                    inward = FLANK if x < FLANK else -FLANK
                    near, far = row[x + inward], row[min(max(x + 2 * inward, 0), size - 1)]
                    ridges[n, y, x], tilts[n, y, x] = middle - near, 1.5 * (near - far)
    return ridges, tilts


@njit(cache=True, nogil=True, error_model="numpy")
def _likeliest_lines(
    ridges: np.ndarray, noise: np.ndarray, starts: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """By a Radon transform: each plane's votes, column in the middle row, and columns a row."""
    count, size, _ = ridges.shape
    lines = np.zeros((count, 3))
    # Planes lie side by side, as a row is too short to fill the processor's vectors.
    votes = np.zeros((size, size * _PLANES), np.float32)
    sums = np.empty(2 * size * _PLANES, np.float32)
    for first in range(0, count, _PLANES):
        planes = min(_PLANES, count - first)
        for n in range(planes):
            plane, unit = ridges[first + n], np.float32(2) * noise[first + n]
            for y in range(size):
                for x in range(size):
                    # A cell has at most one vote, so that a long faint line beats a bright star.
                    vote = plane[y, x] / (unit + abs(plane[y, x]))
                    votes[y, x * _PLANES + n] = vote if unit > 0 else 0
        most, best = np.zeros(_PLANES, np.float32), np.zeros(_PLANES, np.int32)
        for slope in range(size):
            sums[:] = 0
            for y in range(size):
                # Unsigned indices cannot count from the end, which lets these loops be vectorised.
                start = np.uint64(starts[slope, y] * _PLANES)
                for cell in range(np.uint64(size * _PLANES)):
                    sums[start + cell] += votes[y, cell]
            for place in range(2 * size):
                weight, line = weights[slope, place], np.int32(slope * 2 * size + place)
                for n in range(_PLANES if weight else 0):
                    total = sums[np.uint64(place * _PLANES + n)] * weight
                    if total > most[n]:
                        most[n], best[n] = total, line
        for n in range(planes):
            slope, place = divmod(best[n], 2 * size)
            own = lines[first + n]
            own[0], own[1], own[2] = most[n], place - size // 2, 2 * slope / (size - 1) - 1
    return lines


@njit(cache=True, nogil=True)
def _are_trails(
    lines: np.ndarray, ridges: np.ndarray, tilts: np.ndarray, noise: np.ndarray, bands: int
) -> np.ndarray:
    found, size = np.zeros(len(lines), np.bool_), ridges.shape[-1]
    for n in range(len(lines)):
        if lines[n, 0] < LEAST_VOTES:
            continue
        cells = _crest(ridges[n], lines[n, 1], lines[n, 2])
        # Along the very edge, a ridge cannot be told from the wings of a source beyond it.
        if (
            len(cells) < max(SHORTEST * size - 1, PIECES)
            or not 0 < _median(cells % size) < size - 1
        ):
            continue
        if _is_even(ridges[n].ravel()[cells], tilts[n].ravel()[cells], noise[n]):
            stamp = slice(n - n % bands, n - n % bands + bands)
            found[n] = not _is_disc(ridges[stamp], noise[stamp], n % bands, cells)
    return found


@njit(cache=True, nogil=True)
def _line(size: int, middle: float, rise: float) -> np.ndarray:
    """The flat indices of a cell in each row. `middle` is its column in the middle row."""
    cells, length = np.empty(size, np.int64), 0
    for y in range(size):
        x = middle + rise * (y - (size - 1) / 2) + 0.5
        if 0 <= x < size:
            cells[length] = y * size + int(x)
            length += 1
    return cells[:length]


@njit(cache=True, nogil=True)
def _crest(ridges: np.ndarray, middle: float, rise: float) -> np.ndarray:
    """The highest line near this one, as votes cannot tell a bright ridge from its slopes."""
    size, heights = len(ridges), ridges.ravel()
    best = _line(size, middle, rise)
    for step in (1.4, 0.7, 0.35):
        # The cap keeps the line from turning towards a bright source.
        most, cap, start = 0.0, 2 * _median(heights[best]), (middle, rise)
        for shift in (0.0, -step, step):
            for turn in (0.0, -2 * step / size, 2 * step / size):
                cells, total = _line(size, start[0] + shift, start[1] + turn), 0.0
                for cell in cells:
                    total += min(max(heights[cell], 0), cap)
                if len(cells) >= SHORTEST * size and total > most * np.sqrt(len(cells)):
                    most, best = total / np.sqrt(len(cells)), cells
                    middle, rise = start[0] + shift, start[1] + turn
    return best


@njit(cache=True, nogil=True)
def _is_even(heights: np.ndarray, tilts: np.ndarray, noise: float) -> bool:
    """Whether a ridge is as high all along, but for the sources that it meets."""
    height, length = _median(heights), len(heights)
    # The edge of a chip is higher than only one of its flanks.
    if height * np.sqrt(length) < SIGNIFICANCE * noise or abs(_median(tilts)) > 0.6 * height:
        return False
    level = 0
    for each in heights:
        level += abs(each - height) < (1 - EVENNESS) * height + noise
    slack, pieces = noise / np.sqrt(length / PIECES), _pieces(heights)
    least = max(EVENNESS * height - slack, END_SIGNIFICANCE * slack)
    return level >= LEVEL_SHARE * length and min(pieces[0], pieces[-1]) >= least


@njit(cache=True, nogil=True, error_model="numpy")
def _is_disc(ridges: np.ndarray, noise: np.ndarray, band: int, cells: np.ndarray) -> bool:
    """Whether an even ridge is the central galaxy, edge-on. `ridges` is of all its bands."""
    size = ridges.shape[-1]
    y, x = divmod(cells[len(cells) // 2], size)
    if np.hypot(y - (size - 1) / 2, x - (size - 1) / 2) >= CENTRAL:
        return False
    heights = ridges[band].ravel()[cells]
    height, pieces = _median(heights), _pieces(heights)
    slack = noise[band] / np.sqrt(len(cells) / PIECES)
    if pieces[0] + pieces[-1] < FADING * (pieces[1] + pieces[-2]) - 2 * slack:
        return True
    # A galaxy on a trail adds to it, and a disc may have a lane of dust or a saturated core.
    core = pieces[PIECES // 2]
    if not FADING * height - slack < core < 2 * height:
        return core < height
    for other in range(len(ridges)):
        if _median(ridges[other].ravel()[cells]) / noise[other] < height / noise[band] / 3:
            return False
    return len(ridges) > 1


@njit(cache=True, nogil=True)
def _pieces(heights: np.ndarray) -> np.ndarray:
    pieces, step = np.empty(PIECES), len(heights) / PIECES
    for n in range(PIECES):
        pieces[n] = _median(heights[round(n * step) : round((n + 1) * step)])
    return pieces


@njit(cache=True, nogil=True)
def _median(values: np.ndarray) -> float:
    """Of a few values. Numba's own takes seconds to compile."""
    for value in values:
        below = above = 0
        for other in values:
            below += other < value
            above += other > value
        if 2 * max(below, above) <= len(values):
            return value
    return np.nan

"""The colour plot of an LRG selection."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from lenstune.catalogues.lrgs.cuts import LrgCuts, c_parallel
from lenstune.imaging.paper import PAGE, Plot, paper_style

__all__ = ["ColourPlot"]

# Of each kind, so that a survey of a hundred million rows plots as fast as one tile.
MAX_POINTS = 20_000
# The least that the axes show of g - r, r - i and c parallel.
_COLOUR_RANGES = ((-0.5, 2.5), (-0.5, 1.5), (-0.5, 3))


class ColourPlot:
    """Gathers an even sample of the rows that are kept, and of the others near the r limit."""

    def __init__(self, cuts: LrgCuts) -> None:
        self._cuts, self._random = cuts, np.random.default_rng(0)
        self._points = {kept: np.zeros((0, 4)) for kept in (False, True)}
        self._counts = dict.fromkeys(self._points, 0)

    def add(self, r: np.ndarray, g_r: np.ndarray, r_i: np.ndarray, kept: np.ndarray) -> None:
        lots = self._random.random(len(r))
        shown = np.isfinite(g_r + r_i) & (r < self._cuts.max_r + 1)
        for kind, earlier in self._points.items():
            rows = np.flatnonzero(shown & (kept == kind))
            self._counts[kind] += len(rows)
            rows = rows[np.argsort(lots[rows])[:MAX_POINTS]]
            joined = np.vstack([earlier, np.column_stack([v[rows] for v in (r, g_r, r_i, lots)])])
            self._points[kind] = joined[np.argsort(joined[:, 3])[:MAX_POINTS]]

    @paper_style()
    def figure(self, title: str) -> Plot:
        """The axes hold every LRG. A removed row that lies beyond them is a cross on their edge."""
        cuts, plot = self._cuts, Plot.of_size(PAGE, 3.5)
        colours, magnitudes = plot.subplots(1, 2)
        usual = np.transpose([*_COLOUR_RANGES, (min(13, cuts.max_r - 4), cuts.max_r + 1)])
        lrgs = self._coordinates(kept=True)
        held = np.vstack([usual, lrgs - 0.1, lrgs + 0.1])
        limits = np.column_stack([held.min(axis=0), held.max(axis=0)])
        colours.set(xlim=limits[0], ylim=limits[1])
        magnitudes.set(xlim=limits[2], ylim=limits[3, ::-1])
        for kept, name, colour in [
            (False, f"Removed, at r < {cuts.max_r + 1:g}", "0.65"),
            (True, "LRGs", "firebrick"),
        ]:
            points, count = self._coordinates(kept), self._counts[kept]
            drawn = f"{len(points):,} drawn of " * (len(points) < count)
            _scatter(colours, points[:, :2], limits[:2], colour, f"{name} ({drawn}{count:,})")
            _scatter(magnitudes, points[:, 2:], limits[2:], colour, "")

        for side, label in [(1, "The cuts"), (-1, "")]:
            edge = limits[0] / 4 + 0.18 + side * cuts.max_c_perp
            colours.plot(limits[0], edge, "k--", lw=0.8, label=label)
        c_par = np.sort([*limits[2], (cuts.max_r - cuts.r_offset) * cuts.c_par_scale])
        faintest = np.minimum(cuts.r_offset + c_par / cuts.c_par_scale, cuts.max_r)
        magnitudes.plot(c_par, faintest, "k--", lw=0.8)
        for axis, label in [
            (colours.xaxis, "g - r"),
            (colours.yaxis, "r - i"),
            (magnitudes.xaxis, r"c_\parallel = 0.7\,(g - r) + 1.2\,(r - i - 0.18)"),
            (magnitudes.yaxis, "r"),
        ]:
            axis.set_label_text(f"${label}$ (mag)", parse_math=True)
        keys = {line.get_label(): line for axes in plot.axes for line in axes.lines}
        shown = [line for label, line in keys.items() if not str(label).startswith("_")]
        for key in plot.legend(handles=shown, loc="outside lower center", ncols=2).get_lines():
            key.set_markersize(4)
        plot.suptitle(title)
        return plot

    def _coordinates(self, kept: bool) -> np.ndarray:
        r, g_r, r_i, _ = self._points[kept].T
        return np.column_stack([g_r, r_i, c_parallel(g_r, r_i), r])


def _scatter(axes: Axes, points: np.ndarray, limits: np.ndarray, colour: str, label: str) -> None:
    pinned = np.clip(points, *limits.T)
    beyond = (pinned != points).any(axis=1)
    size = float(np.clip(45 / np.sqrt(len(points) + 1), 1, 3))
    axes.plot(*points[~beyond].T, "o", c=colour, ms=size, mew=0, label=label, rasterized=True)
    if beyond.any():
        cross: dict[str, Any] = {"c": "0.4", "ms": 3, "mew": 0.5, "clip_on": False}
        axes.plot(*pinned[beyond].T, "x", label="Removed, and beyond the axes", **cross)

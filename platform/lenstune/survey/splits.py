"""Dividing stamps into training, validation and test splits."""

from typing import get_args

import numpy as np

from lenstune.stamps.stamp_set import Split
from lenstune.survey.sky import friends_of_friends

__all__ = ["SPLITS", "draw_splits", "overlap_groups"]

SPLITS: tuple[Split, ...] = get_args(Split)
HELD_OUT = 0.15


def draw_splits(ra: np.ndarray, dec: np.ndarray, field: float, seed: int) -> np.ndarray:
    """About 70, 15 and 15 per cent. Stamps `field` arcsec wide that overlap share a split.

    Rows with no position are drawn one by one.
    """
    groups = overlap_groups(ra, dec, field)
    sizes = np.bincount(groups)
    split_of = np.zeros(len(sizes), int)
    wanted = max(1, round(HELD_OUT * len(ra)))
    room = {1: wanted, 2: wanted}
    # The largest group always trains, so that training is never left empty.
    others = np.argsort(sizes, kind="stable")[:-1]
    for group in np.random.default_rng(seed).permutation(others).tolist():
        split = max(room, key=room.__getitem__)
        if sizes[group] < 2 * room[split]:
            split_of[group] = split
            room[split] -= sizes[group]
    return np.array(SPLITS)[split_of[groups]]


def overlap_groups(ra: np.ndarray, dec: np.ndarray, field: float) -> np.ndarray:
    """A number for each stamp, shared by those that must stay in one split."""
    return _break_up(friends_of_friends(ra, dec, field * np.sqrt(2)), dec)


def _break_up(groups: np.ndarray, dec: np.ndarray) -> np.ndarray:
    """In a crowded field every stamp links to every other, so cut it into strips of declination."""
    groups = groups.copy()
    strip = max(20, round(HELD_OUT * len(groups)))
    for group in np.flatnonzero(np.bincount(groups) > 2 * strip):
        members = np.flatnonzero(groups == group)
        southern_neighbours = np.searchsorted(np.sort(dec[members]), dec[members])
        groups[members] = groups.max() + 1 + southern_neighbours // strip
    return np.unique(groups, return_inverse=True)[1]

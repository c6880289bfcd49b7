"""Geometry on the sphere, with no seam at RA 0 and no trouble at the poles."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy.spatial import KDTree

__all__ = [
    "ARCSEC",
    "SAME_OBJECT",
    "Positions",
    "friends_of_friends",
    "near_any",
    "neighbour_tree",
    "sky_angles",
    "unit_vectors",
]

# Pairs of RA and Dec in degrees, as cards hold them.
type Positions = tuple[tuple[float, float], ...]

ARCSEC = np.pi / 180 / 3600
# Rows this many arcsec apart, or less, are one object, as where tiles overlap.
SAME_OBJECT = 2.0


def unit_vectors(ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
    ra, dec = np.radians(ra), np.radians(dec)
    return np.stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)], axis=-1)


def sky_angles(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Right ascension and declination in degrees, of vectors of any length."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))


def neighbour_tree(points: np.ndarray) -> "KDTree":
    """A k-d tree. SciPy is slow to import, so only work that looks for neighbours pays for it."""
    from scipy.spatial import KDTree

    return KDTree(points)


def near_any(
    ra: np.ndarray, dec: np.ndarray, others: np.ndarray | Positions, radius: float
) -> np.ndarray:
    """Whether each position is within `radius` arcsec of one of `others`, given as (n, 2)."""
    near = np.zeros(len(ra), bool)
    others = np.reshape(others, (-1, 2))
    others = others[np.isfinite(others).all(axis=1)]
    if len(others):
        known = np.isfinite(ra + dec)
        tree = neighbour_tree(unit_vectors(*others.T))
        distance, _ = tree.query(unit_vectors(ra[known], dec[known]))
        near[known] = distance <= radius * ARCSEC
    return near


def friends_of_friends(ra: np.ndarray, dec: np.ndarray, radius: float) -> np.ndarray:
    """A group number for each position, shared by any two within `radius` arcsec of each other."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    known = np.flatnonzero(np.isfinite(ra + dec))
    # Thousands of rows at one position would make millions of pairs.
    points, first, point_of = np.unique(
        unit_vectors(ra[known], dec[known]), axis=0, return_index=True, return_inverse=True
    )
    pairs = first[neighbour_tree(points).query_pairs(radius * ARCSEC, output_type="ndarray")]
    links = known[np.vstack([pairs, np.column_stack([np.arange(len(known)), first[point_of]])])]
    graph = coo_array((np.ones(len(links)), tuple(links.T)), shape=(len(ra), len(ra)))
    return connected_components(graph, directed=False)[1]

"""Other lensing codes, as functions from scenes to their surface brightness along given rays.

Each of PEERS is called through its lowest public layer, which is quicker than its simulator class.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

import numpy as np

from lenstune.lensing.light import sersic_b, sersic_peak
from lenstune.lensing.scene import Scene, Sersic

Shader = Callable[[Sequence[Scene]], Iterator[np.ndarray]]


def _at_half_light(source: Sersic) -> float:
    n = source.sersic_index
    return sersic_peak(source.flux, source.radius, n) * math.exp(-sersic_b(n))


def _shear(scene: Scene) -> tuple[float, float]:
    gamma = scene.halo.shear * np.exp(2j * scene.halo.shear_angle)
    return gamma.real, gamma.imag


def _ellipticity(axis_ratio: float, angle: float) -> tuple[float, float]:
    e = (1 - axis_ratio) / (1 + axis_ratio) * np.exp(2j * angle)
    return e.real, e.imag


def autolens(x: np.ndarray, y: np.ndarray) -> Shader:
    import autolens as al

    from lenstune.mocks.autolens_engine import tracer

    grid = al.Grid2DIrregular(np.column_stack([y, x]))
    return lambda scenes: (np.asarray(tracer(s).image_2d_from(grid=grid)) for s in scenes)


def autolens_jax(x: np.ndarray, y: np.ndarray, batched: bool = False) -> Shader:
    """In float32. Point masses are padded to a multiple of four, to limit the compilations.

    If `batched`, scenes with equal numbers of parts go through `vmap` together.
    """
    import autolens as al
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", False)
    rays = jnp.asarray(np.column_stack([y, x]), jnp.float32)

    def brightness(rays, halo, points, sources, spherical):
        radius, e1, e2, g1, g2 = halo
        masses = [
            al.mp.IsothermalSph(einstein_radius=radius)
            if spherical
            else al.mp.Isothermal(ell_comps=(e2, e1), einstein_radius=radius),
            al.mp.ExternalShear(gamma_1=g1, gamma_2=g2),
            *(al.mp.PointMass(centre=(p[1], p[0]), einstein_radius=p[2]) for p in points),
        ]
        lights = [al.lp.Sersic((s[1], s[0]), (s[3], s[2]), s[4], s[5], s[6]) for s in sources]
        lens = al.Galaxy(0.5, **{f"mass_{k}": mass for k, mass in enumerate(masses)})
        source = al.Galaxy(1.0, **{f"light_{k}": light for k, light in enumerate(lights)})
        grid = al.Grid2DIrregular(rays, xp=jnp)
        return al.Tracer([lens, source]).image_2d_from(grid=grid, xp=jnp).array

    compiled = jax.jit(brightness, static_argnums=4)
    mapped = jax.jit(jax.vmap(brightness, (None, 0, 0, 0, None)), static_argnums=4)

    def values(scene: Scene) -> tuple[np.ndarray, ...]:
        radius, q, angle, *_ = scene.halo
        halo = [radius * (1 + q) / (2 * math.sqrt(q)), *_ellipticity(q, angle), *_shear(scene)]
        points = np.pad(scene.points, [(0, -len(scene.points) % 4), (0, 0)])
        sources = [
            [
                s.x,
                s.y,
                *_ellipticity(s.axis_ratio, s.angle),
                _at_half_light(s),
                s.radius,
                s.sersic_index,
            ]
            for s in scene.sources
        ]
        return tuple(map(np.float32, (halo, points, sources)))

    def singly(scenes: Sequence[Scene]) -> Iterator[np.ndarray]:
        return (np.asarray(compiled(rays, *values(s), s.halo.axis_ratio == 1)) for s in scenes)

    def together(scenes: Sequence[Scene]) -> Iterator[np.ndarray]:
        groups, images = defaultdict(dict), {}
        for place, scene in enumerate(scenes):
            parts = values(scene)
            groups[scene.halo.axis_ratio == 1, *map(len, parts)][place] = parts
        for (spherical, *_), group in groups.items():
            stacked = map(np.stack, zip(*group.values(), strict=True))
            images |= zip(group, np.asarray(mapped(rays, *stacked, spherical)), strict=True)
        return (images[place] for place in range(len(scenes)))

    return together if batched else singly


def for_lenstronomy(scene: Scene) -> tuple[tuple[str, ...], list[dict], list[dict]]:
    """The names of its mass profiles, their arguments, and those of its Sérsic profiles."""
    radius, q, angle, *_ = scene.halo
    shape = {} if q == 1 else dict(zip(("e1", "e2"), _ellipticity(q, angle), strict=True))
    masses = [
        {"theta_E": radius, **shape},
        dict(zip(("gamma1", "gamma2"), _shear(scene), strict=True)),
        *({"center_x": a, "center_y": b, "theta_E": r} for a, b, r in scene.points),
    ]
    lights = [
        {"amp": _at_half_light(s), "R_sersic": s.radius, "n_sersic": s.sersic_index}
        | {"center_x": s.x, "center_y": s.y}
        | dict(zip(("e1", "e2"), _ellipticity(s.axis_ratio, s.angle), strict=True))
        for s in scene.sources
    ]
    names = "SIS" if q == 1 else "SIE", "SHEAR", *["POINT_MASS"] * len(scene.points)
    return names, masses, lights


@cache
def _lenstronomy_models(masses: tuple[str, ...], lights: int) -> tuple[object, object]:
    from lenstronomy.LensModel.lens_model import LensModel
    from lenstronomy.LightModel.light_model import LightModel

    sharp = [{"smoothing": 1e-7}] * lights
    return (
        LensModel(list(masses)),
        LightModel(["SERSIC_ELLIPSE"] * lights, profile_kwargs_list=sharp),
    )


def lenstronomy(x: np.ndarray, y: np.ndarray) -> Shader:
    def shade(scene: Scene) -> np.ndarray:
        names, masses, lights = for_lenstronomy(scene)
        lens, light = _lenstronomy_models(names, len(lights))
        return light.surface_brightness(*lens.ray_shooting(x, y, masses), lights)

    return partial(map, shade)


def caustics(x: np.ndarray, y: np.ndarray) -> Shader:
    """In float32."""
    import torch
    from caustics import func

    torch.set_num_threads(1)
    rays = torch.tensor(x, dtype=torch.float32), torch.tensor(y, dtype=torch.float32)

    def tensor(values: object) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float32)

    @torch.inference_mode()
    def shade(scene: Scene) -> np.ndarray:
        radius, q, angle, *_ = tensor(scene.halo)
        if q == 1:
            ax, ay = func.reduced_deflection_angle_sis(0, 0, radius, *rays)
        else:
            ax, ay = func.reduced_deflection_angle_sie(0, 0, q, angle, radius, *rays)
        parts = [func.reduced_deflection_angle_external_shear(0, 0, *_shear(scene), *rays)]
        parts += [func.reduced_deflection_angle_point(*p, *rays) for p in scene.points.tolist()]
        for dx, dy in parts:
            ax += dx
            ay += dy
        source_plane, total = (rays[0] - ax, rays[1] - ay), 0
        for s in scene.sources:
            # Its radius is the semi-major axis.
            shape = (
                s.axis_ratio,
                tensor(s.angle),
                s.sersic_index,
                s.radius / math.sqrt(s.axis_ratio),
            )
            b = sersic_b(s.sersic_index)
            total += func.brightness_sersic(s.x, s.y, *shape, _at_half_light(s), *source_plane, b)
        return total.numpy()

    return partial(map, shade)


PEERS = {
    "autolens": autolens,
    "autolens-jax": autolens_jax,
    "autolens-vmap": partial(autolens_jax, batched=True),
    "lenstronomy": lenstronomy,
    "caustics": caustics,
}

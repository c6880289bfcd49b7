"""Finished mocks a second of processor time on one core, for lenstune and its peers.

    python benchmarks/mock_speed.py substructure|finder [--bar pooled|each] [--peers NAME ...]
        [--earlier CLONE]

Times are the process's own processor time, pinned to one core, so other load matters little.

The bar for accuracy is that 99.9% of pixels, pooled or in each mock, lie within a third of the
noise of a converged rendering. The peers get the cheapest oversampling, margin and number of points
for a vortex that meet it, with the PSF on their finer grid at no cost. lenstune is timed at its
default sampling, and at the quickest that meets the bar.

The peers are timed with lenstune's quick PSF and noise, so that only their ray
tracing counts against them, and again with SciPy's convolution and NumPy's Poisson noise. They
share no form for a random field, so these scenes have none.
"""

import argparse
import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
from mock_peers import PEERS
from mock_reference import Psf, airy, blurred_finely, converged, moffat
from scipy.signal import fftconvolve

from lenstune.lensing.kernels.ray_tracing import Sampling, render
from lenstune.lensing.noise import brightest, electrons_for_snr, observe
from lenstune.lensing.psf import Blur, airy_kernel, moffat_kernel, without_pixel
from lenstune.lensing.scene import Scene
from lenstune.mocks.finder.arcs import ArcMocks
from lenstune.mocks.finder.recipe import FinderRecipe
from lenstune.mocks.finder.seeing import blurs_for
from lenstune.mocks.substructure.recipe import SubstructureRecipe
from lenstune.mocks.substructure.rings import SubstructureMocks
from lenstune.stamps.instrument import load_instrument

BAR = 0.999
PEAK_SNR = 20


@dataclass
class Task:
    """`ours` gives a scene's blurred image, by default or with one of the cheaper `samplings`.

    `kernel` and `psf` are that blur for the others.
    """

    scenes: list[Scene]
    size: int
    pixel_scale: float
    ours: Callable[..., np.ndarray]
    samplings: list[Sampling]
    kernel: np.ndarray
    psf: Psf
    finer: int
    sky: float

    def __post_init__(self) -> None:
        self.blur = Blur(self.kernel, self.size, negligible=2e-3)

    def blurred(self, sharp: np.ndarray) -> np.ndarray:
        if missing := (self.blur.padded_size - len(sharp)) // 2:
            inner, sharp = sharp, np.zeros((self.blur.padded_size,) * 2, np.float32)
            sharp[missing:-missing, missing:-missing] = inner
        return self.blur(sharp.astype(np.float32, copy=False))

    def gain(self, blurred: np.ndarray) -> float:
        return electrons_for_snr(PEAK_SNR, self.sky) / brightest(blurred)

    def finished(self, blurred: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return observe(blurred, self.sky, rng, self.gain(blurred))

    def finished_plainly(self, sharp: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        blurred = fftconvolve(sharp, self.kernel, "valid" if len(sharp) > self.size else "same")
        return rng.poisson(self.gain(blurred) * blurred + self.sky) - self.sky

    def accuracy(self, blurred: np.ndarray, truth: np.ndarray) -> float:
        ours, truth = blurred * self.gain(blurred), truth * self.gain(truth)
        return float(np.mean(np.abs(ours - truth) < np.sqrt(truth + self.sky) / 3))


def load_task(name: str, count: int) -> Task:
    if name == "substructure":
        rings = SubstructureMocks(SubstructureRecipe.preset("paper"), seed=0)
        scenes = [rings.scene(index) for index in range(count)]
        blur, usual = rings.optics.blur(), rings.optics.sampling
        samplings = [
            Sampling(1, depth, c, (c, c * wide))
            for depth, c, wide in product((0, 1, 2), (0.6, 0.75, 0.9, 1.1, 1.4), (0.35, 0.5, 0.7))
        ]
        ours = _renderer(blur, 0.05, usual)
        return Task(scenes, 150, 0.05, ours, samplings, airy_kernel(5), airy(5), finer=2, sky=100)
    recipe = FinderRecipe.preset("paper", load_instrument("kids"), ("r",))
    arcs = ArcMocks(recipe.changed({"lens.field_variance": 0}), seed=0)
    scenes = [arcs.draw(index)[0] for index in range(count)]
    (blur,) = blurs_for(recipe, np.array([[0.68]]))
    shape = without_pixel(np.array(0.68 / 0.2)), int(recipe.psf_reach(0.68))
    samplings = [
        Sampling(1, depth, c, spread=c / 2)
        for depth, c in product((3, 5, 7, 11), (0.85, 1.0, 1.2, 1.5, 2.0))
    ]
    ours, kernel = _renderer(blur, recipe.spacing, arcs.sampling), moffat_kernel(*shape)
    return Task(scenes, 101, 0.2, ours, samplings, kernel, moffat(*shape), finer=4, sky=4000)


def _renderer(blur: Blur, spacing: float, usual: Sampling) -> Callable[..., np.ndarray]:
    def ours(scene: Scene, sampling: Sampling = usual) -> np.ndarray:
        return blur(render(scene, blur.padded_size, spacing, sampling)).squeeze()

    return ours


def as_points(scene: Scene, count: int) -> Scene:
    if not scene.lines:
        return scene
    ((x, y, length, angle, radius),) = scene.lines
    along = ((np.arange(count) + 0.5) / count - 0.5) * length
    columns = x + along * np.cos(angle), y + along * np.sin(angle), [radius / count**0.5] * count
    return replace(scene, lines=(), points=np.column_stack(columns))


def meets_bar(task: Task, images: Iterable[np.ndarray], truths: list[np.ndarray], bar: str) -> bool:
    allowance = (1 - BAR) * len(truths)
    for blurred, truth in zip(images, truths, strict=True):
        allowance -= (wrong := 1 - task.accuracy(blurred, truth))
        if allowance < 0 or (bar == "each" and wrong > 1 - BAR):
            return False
    return True


def our_cheapest_setting(task: Task, truths: list[np.ndarray], bar: str) -> Sampling:
    def seconds(sampling: Sampling) -> float:
        def render_some() -> None:
            for scene in task.scenes[:30]:
                task.ours(scene, sampling)

        return min(timeit.repeat(render_some, timer=time.process_time, number=1, repeat=3))

    for sampling in sorted(task.samplings, key=seconds):
        if meets_bar(task, (task.ours(scene, sampling) for scene in task.scenes), truths, bar):
            return sampling
    raise SystemExit("No sampling of lenstune's meets the bar.")


def cheapest_setting(task: Task, truths: list[np.ndarray], bar: str) -> tuple[int, int, int]:
    """Rays a pixel side, image size and points a vortex. Uniform rays are alike in every code."""
    full, has_lines = task.blur.padded_size, any(scene.lines for scene in task.scenes)
    sizes, counts = (
        (full - 2 * task.blur.margin, full),
        (4, 8, 12, 16, 24, 48) if has_lines else (0,),
    )
    settings = product((1, 2, 3, 4, 6, 8), sizes, counts)
    # A point mass costs a peer about a tenth of the rest, and the classes come in equal numbers.
    for subdivision, size, points in sorted(
        settings, key=lambda s: (s[0] * s[1]) ** 2 * (55 + s[2])
    ):
        rays = size * subdivision, task.pixel_scale / subdivision, Sampling()
        sharp = (render(as_points(scene, points), *rays) for scene in task.scenes)
        images = (blurred_finely(image, task.size, task.psf, subdivision) for image in sharp)
        if meets_bar(task, images, truths, bar):
            return subdivision, size, points
    print("No setting of the peers meets the bar, so their rates below are upper limits.")
    return subdivision, size, points


def rate(make: Callable[[], Iterable[np.ndarray]]) -> float:
    start, made = time.process_time(), 0
    while time.process_time() - start < 0.5:
        made += sum(1 for _ in make())
    return made / (time.process_time() - start)


def race(
    task: Task, name: str, setting: tuple[int, int, int], least: Sampling, timed: int, rounds: int
) -> str:
    (subdivision, size, points), scenes = setting, task.scenes[:timed]
    side, rng = size * subdivision, np.random.default_rng(0)
    axis = (np.arange(side) - (side - 1) / 2) * task.pixel_scale / subdivision
    shade = PEERS[name](np.tile(axis, side), np.repeat(axis, side))
    theirs = [as_points(scene, points) for scene in scenes]

    def draw() -> Iterator[np.ndarray]:
        for flat in shade(theirs):
            rays = flat.reshape(size, subdivision, size, subdivision)
            yield rays.sum(axis=(1, 3)) if subdivision > 1 else rays[:, 0, :, 0]

    # This check also keeps compilation out of the timing.
    for scene, sharp in zip(theirs, draw(), strict=True):
        same = render(scene, size, task.pixel_scale, Sampling(subdivision))
        if task.accuracy(task.blurred(sharp), task.blurred(same)) < BAR:
            raise SystemExit(f"{name} does not render the same scene as lenstune.")
    # Ours takes turns with each peer, so that both meet the same load.
    turns = [
        lambda: (task.finished(task.blurred(sharp), rng) for sharp in draw()),
        lambda: (task.finished(task.ours(scene), rng) for scene in scenes),
        lambda: (task.finished(task.ours(scene, least), rng) for scene in scenes),
        lambda: (task.finished_plainly(sharp, rng) for sharp in draw()),
    ]
    rates = np.array([[rate(turn) for turn in turns] for _ in range(rounds)])
    peer, ours, cheapest, plain = np.median(rates, axis=0)
    ratios = rates[:, 2] / rates[:, 0]
    return (
        f"{name}: {peer:.1f}/s, or {plain:.1f}/s with SciPy and NumPy. Ours {ours:.0f}/s by "
        f"default ({ours / peer:.1f}×), and {cheapest:.0f}/s at the bar ({cheapest / peer:.1f}×; "
        f"rounds {min(ratios):.1f}–{max(ratios):.1f})."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["substructure", "finder"])
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--bar", choices=["pooled", "each"], default="pooled")
    parser.add_argument("--scenes", type=int, default=300, help="for choosing the peers' setting")
    parser.add_argument("--timed", type=int, default=30, help="how many of those are timed")
    parser.add_argument("--rounds", type=int, default=5, help="how often they are timed")
    parser.add_argument("--earlier", type=Path, metavar="CLONE", help="another version, run next")
    options = parser.parse_args()
    os.environ["JAX_PLATFORMS"] = "cpu"
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    task = load_task(options.task, options.scenes)
    truths = [converged(s, task.size, task.pixel_scale, task.psf, task.finer) for s in task.scenes]
    shares = [task.accuracy(task.ours(s), t) for s, t in zip(task.scenes, truths, strict=True)]
    print(f"lenstune: {np.mean(shares):.3%} of pixels, {min(shares):.2%} in the worst mock")
    least = our_cheapest_setting(task, truths, options.bar)
    shares = [
        task.accuracy(task.ours(s, least), t) for s, t in zip(task.scenes, truths, strict=True)
    ]
    print(f"At the bar, with {least}: {np.mean(shares):.3%}")
    setting = cheapest_setting(task, truths, options.bar)
    print("Peers: {0} × {0} rays a pixel, {1} px, {2} points a vortex".format(*setting))
    for name in options.peers:
        print(race(task, name, setting, least, options.timed, options.rounds), flush=True)
    if clone := options.earlier:
        print(f"The same benchmark of {clone}:", flush=True)
        given = [
            f"--{name}={getattr(options, name)}" for name in ("bar", "scenes", "timed", "rounds")
        ]
        script = [sys.executable, clone / "benchmarks" / Path(__file__).name, options.task]
        variables = os.environ | {"PYTHONPATH": str(clone / "platform")}
        subprocess.run([*script, *given, "--peers", *options.peers], env=variables, check=True)


if __name__ == "__main__":
    main()
